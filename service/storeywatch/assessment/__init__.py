"""Compares a record with the baseline: evidence, explanations and a verdict."""
