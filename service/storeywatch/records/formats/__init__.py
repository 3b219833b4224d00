"""Readers of the field's formats. Each has `recognises(data)` and `read(data)`."""
