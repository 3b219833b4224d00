"""The outbox held each receiver's messages, a set named the alerts that had been sent, and the log
of deliveries kept every attempt."""

import time

import msgspec

from storeywatch.alerts.policy import LogEntry, Sent
from storeywatch.domain.jobs import Delivery
from storeywatch.store import alerts, deliveries, outbox, receivers
from storeywatch.store.database import Command
from storeywatch.store.keys import DELIVERIES, PartitionKeys, StructureKeys
from storeywatch.store.migrations.old_store import Commits, Document, OldStore, skipping_damage


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    """Logs the alerts that were sent, so that no receiver hears them again."""
    told = [id.decode() for id in store.one("SMEMBERS", keys("alerts:told"))]
    if not told:
        return
    routes = [each for each in receivers.read_routes(store, store.webhook).values() if each.enabled]
    history, now = outbox.read_notification_log(store, keys)[0], time.time()
    with skipping_damage(keys("alerts")):
        for alert in alerts.read_alerts(store, [(keys, told)])[0]:
            sent = {route.address: Sent(1, now) for route in routes if route.receiver.wants(alert)}
            history.setdefault(alert.key, LogEntry(alert.id, alert.model_dump_json(), now, sent))
    yield [
        ("HSET", keys.partition("notification_logs"), keys.id, msgspec.msgpack.encode(history)),
        ("DEL", keys("alerts:told")),
    ]


def partition(store: OldStore, keys: PartitionKeys) -> Commits:
    """A receiver's queue has another `{tag}`, but adding a delivery twice changes nothing."""
    for batch in store.scan_hash(keys("notifications")):
        for ticket, data in batch.items():
            with skipping_damage(keys("notifications")):
                old = msgspec.msgpack.decode(data, type=dict)
                if old.get("receiver"):
                    deliveries.post(store, [(old["receiver"], _delivery(old))])
                    yield [
                        ("HDEL", keys("notifications"), ticket),
                        ("ZREM", keys("outbox"), ticket),
                    ]


def _delivery(old: Document) -> Delivery:
    kind = f"alert.{msgspec.json.decode(old['alert'])['state']}"
    kept = {name: old[name] for name in ("id", "alert", "created", "follows", "attempts")}
    return Delivery(type=kind, **kept)


def shared(store: OldStore) -> Commits:
    newest: dict[str, bytes] = {}
    retrying = f"{DELIVERIES}:retrying"
    for rows in store.scan_stream(DELIVERIES):
        commands: list[Command] = []
        for id, fields in rows:
            with skipping_damage(DELIVERIES):
                attempt = msgspec.json.decode(fields[b"line"])
                if "kind" in attempt:
                    continue
                message = f"{attempt['receiver']}/{attempt['message']}"
                if earlier := newest.get(message):
                    commands += [("XDEL", DELIVERIES, earlier), ("HDEL", retrying, message)]
                if attempt["outcome"] == "retrying":
                    commands.append(("HSET", retrying, message, id))
                newest[message] = id
        yield commands
