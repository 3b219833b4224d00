"""Modal identification: the frequencies, damping and shapes that a record shows."""
