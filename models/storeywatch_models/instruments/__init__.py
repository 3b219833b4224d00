"""What a sensor does to the motion that it records, and how that is undone."""
