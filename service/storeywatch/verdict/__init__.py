"""The one decision on a building's stiffness, and its sentences."""
