"""Simulated buildings and loads, shared by the demo, the tests and the benchmarks."""
