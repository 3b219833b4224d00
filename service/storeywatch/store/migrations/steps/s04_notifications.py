"""Messages were decided when an alert changed, and waited in the outbox or in a receiver's queue.
A set, and later a log, named the alerts that had been sent. The delivery log kept every attempt."""

import time
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from storeywatch.alerts.delivery import recipients
from storeywatch.alerts.policy import Account, Told, is_notice
from storeywatch.domain.alert import Alert
from storeywatch.domain.jobs import Notification
from storeywatch.domain.receiver import Route
from storeywatch.store import alerts, receivers, structures
from storeywatch.store.database import Command, atomic
from storeywatch.store.deliveries import DeliveryQueue
from storeywatch.store.keys import ALL_PARTITIONS, DELIVERIES, structure_keys
from storeywatch.store.migrations.old_store import Commits, Document, OldStore, skipping_damage

_UNUSED = ("reviews", "reviews:claims", "outbox:claims")
Stored = list[tuple[str, bytes, Document]]
"""Documents, each with its hash and its field."""


def shared(store: OldStore) -> Commits:
    """Ledgers have other tags, so they are written at once. None that exists is replaced."""
    ids = structures.list_structures(store)
    members = store.many([("SMEMBERS", structure_keys(id)("alerts:told")) for id in ids])
    wanted = [
        (structure_keys(id), [each.decode() for each in found])
        for id, found in zip(ids, members, strict=True)
    ]
    told: list[Alert] = []
    for one in wanted:
        with skipping_damage(one[0]("alerts")):
            told += alerts.read_alerts(store, [one])[0]
    logs = _read(store, [keys("notification_logs") for keys in ALL_PARTITIONS])
    outbox = _read(store, [keys("notifications") for keys in ALL_PARTITIONS])
    routed = [each for each in outbox if each[2].get("receiver")]
    obsolete = [keys("alerts:told") for keys, found in wanted if found]
    obsolete += {key for key, _, _ in logs}
    for route in receivers.read_routes(store, store.webhook).values():
        old = structure_keys(route.name).partition(f"delivery_queue:{route.name}")
        waiting = [message for _, _, message in routed if message["receiver"] == route.name]
        waiting += [message for _, _, message in _read(store, [f"{old}:data"])]
        accounts: dict[str, Account] = defaultdict(Account)
        with skipping_damage(old):
            _note_sent(accounts, route, told, logs)
            _note_waiting(accounts, waiting)
        key = DeliveryQueue(route.name).key("ledgers")
        for id, account in accounts.items():
            ledger = {recipient.key: account for recipient in recipients(route.receiver)}
            store.one(*atomic(key, [("HSETNX", key, id, msgspec.msgpack.encode(ledger))]))
        obsolete += [old, f"{old}:data"]
    obsolete += [keys(name) for keys in ALL_PARTITIONS for name in _UNUSED]
    removals: list[Command] = [("DEL", key) for key in obsolete]
    for key, ticket, _ in routed:
        tickets = key.removesuffix("notifications") + "outbox"
        removals += [("ZREM", tickets, ticket), ("HDEL", key, ticket)]
    store.many(removals)
    return _last_attempts(store)


def _read(store: OldStore, hashes: list[str]) -> Stored:
    found: Stored = []
    for key, fields in zip(hashes, store.many([("HGETALL", key) for key in hashes]), strict=True):
        for field, data in fields.items():
            with skipping_damage(key):
                found.append((key, field, msgspec.msgpack.decode(data, type=dict)))
    return found


def _note_sent(accounts: dict[str, Account], route: Route, told: list[Alert], logs: Stored) -> None:
    for alert in filter(route.receiver.wants, told):
        accounts[alert.structure].told[alert.id] = Told(alert.model_dump_json(), 1, time.time())
    for _, structure, log in logs:
        for entry in log.values():
            if sent := entry["sent"].get(route.address):
                accounts[structure.decode()].told[entry["id"]] = Told(entry["alert"], *sent)


def _note_waiting(accounts: dict[str, Account], waiting: list[Document]) -> None:
    """The old records count a message as sent as soon as it is queued."""
    for message in waiting:
        text, created = message["alert"], message["created"]
        alert = Alert.model_validate_json(text)
        account = accounts[alert.structure]
        if message.get("type") == "alert.reminder":
            continue
        if not is_notice(alert):
            told = account.told.setdefault(alert.id, Told(text, alert.revision, created))
            told.revision = min(told.revision, alert.revision - (alert.state == "firing"))
        if alert.state == "firing":
            account.unsent.append(Notification(message["id"], alert.structure, text, created))


def _last_attempts(store: OldStore) -> Iterator[list[Command]]:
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
