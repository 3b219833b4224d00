"""Sampled motion: resampling, spectra and integration."""
