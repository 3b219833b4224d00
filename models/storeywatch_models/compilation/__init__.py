"""Compiles kernels with numba, and caches them between runs."""
