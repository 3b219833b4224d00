"""The steps of commissioning and assessment, for one direction of a building at a time."""
