"""Continuous-time state-space neural networks (Li et al. 2024)."""
