"""Rival explanations of a change, ranked against the same evidence."""
