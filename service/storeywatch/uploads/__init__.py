"""Record files that sites hand in: reading them, and putting those of one earthquake together."""
