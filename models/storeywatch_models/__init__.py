"""The numerical library of storeywatch: arrays in, arrays out, no I/O."""

import storeywatch_models.released  # noqa: F401
