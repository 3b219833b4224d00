"""What the sensors' own filters keep from being known."""
