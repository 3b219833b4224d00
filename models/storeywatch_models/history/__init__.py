"""Months and years of modal frequencies: the seasons, and the steps and drifts that they leave."""
