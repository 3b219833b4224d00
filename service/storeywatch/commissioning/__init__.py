"""Learns a baseline from healthy records, and says what it can show."""
