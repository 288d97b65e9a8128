"""The one typed description of a run, which options, YAML and Python calls all fill."""
