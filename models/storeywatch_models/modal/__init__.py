"""Modal identification, and what follows from modes alone: a prior, and damage indices."""
