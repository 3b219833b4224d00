"""Alerts had no key and one acknowledgement, and a silence began when it was made."""

from storeywatch.store.keys import PartitionKeys, StructureKeys
from storeywatch.store.migrations.old_store import (
    Commits,
    Document,
    OldStore,
    in_json,
    in_msgpack,
    within,
)


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    yield from store.rewrite_hash(keys("alerts"), in_json(_with_key))
    yield from store.rewrite_hash(keys("alerts:acknowledged"), _as_list)
    yield from store.rewrite_hash(keys("silences"), in_json(_with_start))


def partition(store: OldStore, keys: PartitionKeys) -> Commits:
    edit = in_msgpack(within("alert", _with_key))
    yield from store.rewrite_hash(keys("notifications"), edit)
    for receiver in store.one("ZRANGE", keys("deliveries"), 0, -1):
        yield from store.rewrite_hash(keys(f"delivery_queue:{receiver.decode()}:data"), edit)


def _with_key(alert: Document) -> None:
    if "key" not in alert:
        alert["key"] = f"drift {alert.get('event')}" if alert["kind"] == "drift" else alert["kind"]
        alert["resolution"] = "person" if alert.get("closed") else None


def _as_list(acknowledged: bytes) -> bytes:
    return b"[%s]" % acknowledged if acknowledged.startswith(b"{") else acknowledged


def _with_start(silence: Document) -> None:
    silence.setdefault("start", silence["created"]["time"])
