"""The commands: options in, one workflow call, one render call."""
