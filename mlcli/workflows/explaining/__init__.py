"""What `explain` measures on a table: how much each column matters, and in which direction."""
