"""What the channels of one building show of each other: gains, signs, delays and noise."""
