"""Buildings that sway in one plane, and their records, for benchmarks and tests."""
