"""Rival explanations of measured modes, fitted on one building model and ranked."""
