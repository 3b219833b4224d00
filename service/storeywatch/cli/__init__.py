"""The `storeywatch` command."""
