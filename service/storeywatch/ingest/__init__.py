"""Puts arriving samples in order: buffers, the structure's time and even grids."""
