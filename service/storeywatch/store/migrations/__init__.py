"""The only code that knows an old format of the store. Each module in `steps` is one change."""

from storeywatch.store.migrations.runner import open_store

__all__ = ["open_store"]
