"""The `mqtt` role: frames from the user's broker, each acknowledged once it is durable."""

import json
import logging
import queue
import sys
import time
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from storeywatch.domain.errors import NotFoundError, StoreywatchError, UnavailableError
from storeywatch.domain.frames import EarlyFrameError
from storeywatch.domain.settings import Settings
from storeywatch.store import broker, processes
from storeywatch.store.database import Database
from storeywatch.store.ingest import Intake
from storeywatch.store.migrations import open_store
from storeywatch.workers.loop import keep_running, start_heartbeat

log = logging.getLogger(__name__)

_BATCH = 100
_WAITING = 10_000
"""Messages in memory. The broker bounds those of QoS 1; past this, those of QoS 0 are dropped."""
_UPKEEP_SECONDS = 0.5


class MqttWorker:
    """Its session is persistent, so the broker keeps QoS 1 messages while the service is away.

    paho's thread runs the callbacks, which leave all work on the store to `turn`.
    """

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._intake = Intake(db)
        self._url = urlsplit(settings.mqtt_url or "")
        self._session = f"{settings.mqtt_client_id}@{self._url.hostname}:{self._url.port}"
        self._topic = settings.mqtt_topic
        self._former: str | None = None
        """The topic of the session when this process began."""
        self._recorded: str | None = None
        self._lost_sessions = 0
        self._counted_sessions = 0
        self._inbox: queue.SimpleQueue[tuple[int, MQTTMessage]] = queue.SimpleQueue()
        self._batch: list[tuple[int, MQTTMessage]] = []
        self._connection = 0
        self._upkeep_due = 0.0
        self.subscribed = False
        self._client = Client(
            CallbackAPIVersion.VERSION2,
            settings.mqtt_client_id,
            clean_session=False,
            manual_ack=True,
        )

    def _connect(self) -> None:
        self._former = self._recorded = broker.read_topic(self._db, self._session)
        client, url = self._client, self._url
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if secure := url.scheme == "mqtts":
            client.tls_set_context(self._settings.mqtt_tls.context())
        client.enable_logger()  # it reports what fails after the handshake, such as a TLS alert
        client.on_connect = lambda _, __, flags, reason, ___: self._connected(flags, reason)
        client.on_subscribe = lambda _, __, ___, reasons, ____: self._granted(reasons[0])
        client.on_disconnect = lambda _, __, ___, reason, ____: self._lost(reason)
        client.on_connect_fail = lambda *_: self._lost(sys.exception())  # called while handling it
        client.on_message = lambda _, __, message: self._received(message)
        client.reconnect_delay_set(1, 10)
        client.connect_async(url.hostname or "", url.port or (8883 if secure else 1883))
        client.loop_start()

    def _connected(self, flags: ConnectFlags, reason: ReasonCode) -> None:
        if reason.is_failure:
            log.error("the broker refused the connection", extra={"cause": str(reason)})
            return
        if self._recorded and not flags.session_present:
            log.error(
                "the broker has lost the session, and any frames sent meanwhile; "
                "turn on its persistence"
            )
            self._lost_sessions += 1
        if self._former not in (None, self._topic):
            self._client.unsubscribe(f"{self._former}/+/samples")
        self._client.subscribe(f"{self._topic}/+/samples", qos=1)

    def _granted(self, reason: ReasonCode) -> None:
        self.subscribed = not reason.is_failure
        log.info("the broker answered the subscription", extra={"answer": str(reason)})

    def _lost(self, cause: object) -> None:
        self._connection += 1
        self.subscribed = False
        log.warning("no connection to the broker; trying again", extra={"cause": str(cause)})

    def _received(self, message: MQTTMessage) -> None:
        if message.qos or self._inbox.qsize() < _WAITING:
            self._inbox.put((self._connection, message))

    def turn(self) -> None:
        if not self._client.host:
            self._connect()
        if time.monotonic() >= self._upkeep_due:
            self._upkeep()
        with suppress(queue.Empty):
            while len(self._batch) < _BATCH:
                self._batch.append(self._inbox.get(not self._batch, _UPKEEP_SECONDS))
        sent = [(_structure(m), bytes(m.payload)) for _, m in self._batch if self._is_ours(m)]
        outcomes = iter(self._intake.store(sent))
        while self._batch:
            connection, message = self._batch[0]
            outcome = next(outcomes) if self._is_ours(message) else self._leave_topic(message)
            if isinstance(outcome, UnavailableError):
                raise outcome
            if isinstance(outcome, EarlyFrameError):
                broker.keep_early(
                    self._db, _structure(message), bytes(message.payload), outcome.due
                )
            if isinstance(outcome, StoreywatchError):
                self._refuse(_structure(message), outcome)
            # On a new connection the broker sends it again, perhaps under another number.
            if connection == self._connection:
                self._client.ack(message.mid, message.qos)
            del self._batch[0]

    def _is_ours(self, message: MQTTMessage) -> bool:
        """What the broker queued under the former topic was sent to this service too."""
        return _prefix(message) in (self._topic, self._former)

    def _leave_topic(self, message: MQTTMessage) -> StoreywatchError:
        """Ends a subscription of the session that the store has no record of."""
        self._client.unsubscribe(f"{_prefix(message)}/+/samples")
        return NotFoundError(f"the service no longer listens on {_prefix(message)!r}")

    def _refuse(self, id: str, error: StoreywatchError) -> None:
        """MQTT has no reply, and a message left unacknowledged would block all behind it."""
        log.warning("refused a frame", extra={"structure": id, "cause": str(error)})
        body = {"error": {"code": error.code, "message": str(error)}, "time": time.time()}
        self._client.publish(f"{self._topic}/{id}/errors", json.dumps(body))
        processes.count_now(self._db, "mqtt_refusals")

    def _upkeep(self) -> None:
        if self.subscribed and self._recorded != self._topic:
            broker.write_topic(self._db, self._session, self._topic)
            self._recorded = self._topic
        while self._counted_sessions < self._lost_sessions:
            processes.count_now(self._db, "mqtt_sessions_lost")
            self._counted_sessions += 1
        due = broker.read_due(self._db)
        for outcome in self._intake.store(due):
            if isinstance(outcome, UnavailableError):
                raise outcome
        broker.drop_early(self._db, due)
        self._upkeep_due = time.monotonic() + (0.0 if due else _UPKEEP_SECONDS)


def _prefix(message: MQTTMessage) -> str:
    return message.topic.rsplit("/", 2)[0]


def _structure(message: MQTTMessage) -> str:
    return message.topic.split("/")[-2]


def run(settings: Settings) -> None:
    db = open_store(settings)
    worker = MqttWorker(db, settings)
    start_heartbeat(db, settings.worker_name("mqtt"), lambda: worker.subscribed)
    keep_running(worker.turn)
