"""A command-line machine-learning workbench."""
