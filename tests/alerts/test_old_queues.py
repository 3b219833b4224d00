"""A notification log and a delivery queue, as d65d6e9 stored them."""

import time

import msgspec

from storeywatch.store import receivers
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations.old_store import OldStore
from storeywatch.store.migrations.steps import s04_notifications


def test_what_was_queued_is_sent_once_and_what_was_sent_is_not_repeated(
    notifier, services, bare_api
):
    db, pack, now, texts = notifier.db, msgspec.msgpack.encode, time.time(), {}
    for id in ("sent", "queued", "over"):
        notifier.fire(id)
        texts[id] = notifier.alert(id)
    notifier.resolve("over")
    notifier.work()  # with no receiver, which empties the outbox
    notifier.receiver("hook", f"{services.url}/hook")
    address = receivers.read_routes(db, None)["hook"].address
    queue = structure_keys("hook").partition("delivery_queue:hook:data")
    for id, alert in texts.items():
        text = msgspec.json.encode(alert).decode()
        entry = {"id": alert["id"], "alert": text, "since": now, "sent": {address: [1, now, 0]}}
        if id == "over":
            entry |= {"alert": None, "sent": {}}
            text = text.replace('"state":"firing"', '"state":"resolved"')
        logs = structure_keys(id).partition("notification_logs")
        db.one("HSET", logs, id, pack({"damage": entry}))
        if id != "sent":
            db.one("HSET", queue, id, pack({"id": id, "alert": text, "created": now}))

    for _ in range(2):  # as after an interruption
        list(s04_notifications.shared(OldStore(bare_api[1].redis_url)))
    notifier.work()
    heard = sorted((hook["data"]["structure"], hook["type"]) for hook in services.hooks)
    assert heard == [("over", "alert.resolved"), ("queued", "alert.firing")]
    assert not db.one("EXISTS", queue)
