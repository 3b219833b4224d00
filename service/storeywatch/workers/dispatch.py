"""Sends one receiver what it is owed. Each has its own thread, so none waits for another."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress

from storeywatch.alerts import delivery
from storeywatch.alerts.causes import Reply
from storeywatch.alerts.delivery import Parcel, Sender
from storeywatch.alerts.policy import Account, Ledger, Message, Review
from storeywatch.domain.alert import TimelineEntry
from storeywatch.domain.errors import StoreFaultError, UnavailableError
from storeywatch.domain.jobs import Notification
from storeywatch.domain.receiver import DeliveryAttempt, Outcome, Receiver, Route
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER
from storeywatch.store import alerts, processes, queues, receivers, structures
from storeywatch.store.buildings import read_buildings, read_urgencies
from storeywatch.store.database import Command, Database
from storeywatch.store.deliveries import DeliveryQueue
from storeywatch.store.keys import structure_keys
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

_PARALLEL = 8
"""Buildings in one round for a webhook or a pager. After each round the worst come first again."""
_DIGEST = 200
"""Buildings in one round for people, which bounds the reading behind one digest."""
_PACE_SECONDS = 1.0
"""Between messages to a person. Slack allows one a second."""
_RESTING_SECONDS = 60.0
"""Before a building that could not be read is tried again."""
_UNKNOWN_SECONDS = 2.0
"""For which a receiver that only another notifier's environment may set is left to that one."""


class Dispatcher:
    def __init__(
        self, db: Database, environment: Receiver | None, sender: Sender, claim: queues.Claim
    ) -> None:
        self._db = db
        self._environment = environment
        self._sender = sender
        self._claim = claim
        self._queue = DeliveryQueue(claim.ticket)

    def run(self) -> None:
        """If this fails, the claim runs out and the queue is taken up again."""
        try:
            with suppress(UnavailableError), holding(self._db, self._claim):
                self._serve()
        except Exception:
            log.exception("a delivery failed", extra={"receiver": self._queue.name})

    def _serve(self) -> None:
        db, queue = self._db, self._queue
        while route := receivers.read_routes(db, self._environment).get(queue.name):
            if not self._take_in(route):
                return
            sending = route.enabled and route.receiver.format != "heartbeat"
            resumes = route.health.paused_until if sending else math.inf
            most = _DIGEST if delivery.is_paced(route.receiver) else _PARALLEL
            if resumes > time.time() or not (ids := queue.most_urgent(db, most)):
                queue.release(db, self._claim, resumes)
                return
            if not self._round_or_singly(route, ids):
                return
        if queue.name == ENVIRONMENT_RECEIVER:
            queue.leave(db, self._claim, time.time() + _UNKNOWN_SECONDS)
        else:
            queue.forget(db)

    def _take_in(self, route: Route) -> bool:
        """Moves the inbox to the ledgers, and ranks what is due. False if the claim is lost."""
        db, queue = self._db, self._queue
        arrived, due = queue.arrivals(db, time.time())
        news: dict[str, list[Notification]] = {}
        for each in arrived:
            ids = [each.structure]
            if not each.structure:
                ids = [
                    *queue.structures(db),
                    *alerts.with_firing(db, structures.list_structures(db)),
                ]
            for id in ids:
                news.setdefault(id, []).extend([each] if each.alert else [])
        commands = [queue.taken(each) for each in arrived]
        for id, ledger in queue.read(db, news).items():
            for account in _for_recipients(ledger, route).values():
                account.unsent += news[id]
                for retry in account.retries.values():
                    retry.due = 0.0  # news does not wait out an earlier message's pause
            commands.append(queue.write(id, ledger))
        ids = [*{*news, *due}]
        try:
            urgencies = read_urgencies(db, ids)
        except Exception as error:
            _log_unless_outage(error, "the buildings cannot be ranked", queue.name)
            urgencies = dict.fromkeys(ids, 0.0)
        commands += [queue.schedule(id, -urgency) for id, urgency in urgencies.items()]
        return not commands or self._claim.commit(db, commands, release=False)

    def _round_or_singly(self, route: Route, ids: Sequence[str]) -> bool:
        """A building whose stored data cannot be read must not silence the others."""
        try:
            return self._round(route, ids)
        except Exception as error:
            _log_unless_outage(error, "a delivery failed", route.name)
        if len(ids) > 1:
            return all(self._round_or_singly(route, [id]) for id in ids)
        later = self._queue.schedule(ids[0], time.time() + _RESTING_SECONDS)
        return self._claim.commit(self._db, [later], release=False)

    def _round(self, route: Route, ids: Sequence[str]) -> bool:
        """Decides, sends and records. False if the claim is lost."""
        db, queue, receiver = self._db, self._queue, route.receiver
        ledgers = {id: _for_recipients(x, route) for id, x in queue.read(db, ids).items()}
        buildings, now = read_buildings(db, ledgers), time.time()
        reviews: dict[str, list[Review]] = {id: [] for id in ids}
        parcels: list[Parcel] = []
        for recipient in delivery.recipients(receiver):
            owed = []
            for id, ledger in ledgers.items():
                review = Review(
                    ledger[recipient.key], receiver, buildings[id], now, recipient.pager
                )
                reviews[id].append(review)
                owed += delivery.ready(review)
            parcels += self._sender.parcels(route, recipient, owed)
        sent, now = delivery.send_all(parcels), time.time()
        rows = [
            _settle(route, parcel, message, reply, now)
            for parcel, reply in sent
            for message in parcel.messages
        ]
        commands = [processes.count(self._claim.partition, f"deliveries:{x.outcome}") for x in rows]
        for id, found in reviews.items():
            commands += self._closed(id, ledgers[id], found, rows)
        if not self._claim.commit(db, commands, release=False):
            return False
        self._report(route, sent, rows, now)
        if sent and delivery.is_paced(receiver):
            time.sleep(_PACE_SECONDS)
        return True

    def _closed(
        self, id: str, ledger: Ledger, reviews: Sequence[Review], rows: list[DeliveryAttempt]
    ) -> list[Command]:
        """Stores a building's ledger and its next look. Adds what is no longer owed to `rows`."""
        count, more = 0, False
        for review in reviews:
            owed, retries = {message.id for message in review.owed()}, review.account.retries
            for stale in retries.keys() - owed:
                row = DeliveryAttempt.model_validate_json(retries.pop(stale).row)
                rows.append(row.model_copy(update={"time": review.now, "outcome": "dropped"}))
            count += len(owed)
            more |= bool(delivery.ready(review))
        kept = {key: x for key, x in ledger.items() if x.told or x.unsent or x.ended or x.retries}
        commands = [self._queue.write(id, kept), self._queue.count(id, count)]
        again = min(review.again for review in reviews)
        return commands if more else [*commands, self._queue.schedule(id, again)]

    def _report(
        self,
        route: Route,
        sent: Sequence[tuple[Parcel, Reply]],
        rows: Sequence[DeliveryAttempt],
        now: float,
    ) -> None:
        db = self._db
        replies = [(parcel.recipient, reply) for parcel, reply in sent]
        if sent and (health := delivery.health_after(route, replies, now)) != route.health:
            receivers.write_health(db, route.name, health)
        db.many([receivers.log_attempt(row) for row in rows])
        for row in rows:
            fields = row.model_dump(include={"receiver", "alert", "outcome", "detail"})
            level = logging.INFO if row.outcome in ("delivered", "dropped") else logging.WARNING
            log.log(level, "delivery", extra=fields)
        arrived = {m.id: m for parcel, reply in sent if reply.delivered for m in parcel.messages}
        for message in arrived.values():
            if message.unanswered is not None:
                alert = message.alert
                entry = TimelineEntry(
                    time=now,
                    what="escalated" if message.is_escalation else "reminded",
                    revision=alert.revision,
                    text=route.name,
                )
                alerts.note_chase(db, structure_keys(alert.structure), alert.id, entry)


def _log_unless_outage(error: Exception, what: str, receiver: str) -> None:
    if isinstance(error, UnavailableError) and not isinstance(error, StoreFaultError):
        raise error
    log.error(what, exc_info=error, extra={"receiver": receiver})


def _for_recipients(ledger: Ledger, route: Route) -> Ledger:
    """Gives each present recipient an account. A corrected address takes over what was not sent."""
    keys = [recipient.key for recipient in delivery.recipients(route.receiver)]
    left = {key: ledger.pop(key) for key in ledger.keys() - keys}
    for key in keys:
        ledger.setdefault(key, Account([each for gone in left.values() for each in gone.unsent]))
    # No message has such an id, so these are logged as dropped.
    ledger[keys[0]].retries |= {
        f"{key} {id}": retry for key, gone in left.items() for id, retry in gone.retries.items()
    }
    return ledger


def _settle(
    route: Route, parcel: Parcel, message: Message, reply: Reply, now: float
) -> DeliveryAttempt:
    review = message.review
    review.now, before = now, review.account.retries.get(message.id)
    attempt = 1 + (before.attempts if before else 0)
    outcome: Outcome = "delivered"
    retry = None
    if reply.delivered:
        review.settle(message)
    else:
        retry = review.fail(message, reply.retry_after)
        outcome = "retrying" if retry and not reply.gone else "abandoned"
    row = delivery.log_row(route, parcel, message, attempt, outcome, reply.detail)
    if retry:
        retry.row = row.model_dump_json()
    return row
