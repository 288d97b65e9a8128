"""The Python API: the workflows that the command line calls, with keywords for options."""
