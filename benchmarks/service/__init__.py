"""Runs a real service, for benchmarks and tests."""
