"""The things that every part speaks of: structures, records, frames, results and alerts."""
