"""Real-time structural health monitoring: a damage index for every storey."""
