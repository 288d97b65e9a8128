"""What the feature options ask for. A run without them loads none of this."""
