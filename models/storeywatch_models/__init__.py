"""The numerical library of storeywatch: arrays in, arrays out, no I/O."""
