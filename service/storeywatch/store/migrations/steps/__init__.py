"""The steps, which run in the order of their names. A step's name is stored, so it never changes.

A step defines one or more of these generators. Each list of commands that they yield is committed
atomically, and writes only keys with the `{tag}` of `keys`.

    def structure(store: OldStore, keys: StructureKeys) -> Commits: ...
    def partition(store: OldStore, keys: PartitionKeys) -> Commits: ...
    def shared(store: OldStore) -> Commits: ...    # the keys tagged {all}

An interrupted step starts again, so it must leave alone what it has already converted.
"""
