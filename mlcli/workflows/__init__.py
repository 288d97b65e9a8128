"""What each command does. Workflows take settings, return data and print nothing."""
