"""The `mqtt` role: frames from the user's broker, each acknowledged once it is durable."""

import json
import logging
import queue
import time
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from storeywatch.domain.errors import StoreywatchError, UnavailableError
from storeywatch.domain.settings import Settings
from storeywatch.store import processes
from storeywatch.store.database import Database
from storeywatch.store.ingest import Intake
from storeywatch.workers.loop import keep_running, start_heartbeat

log = logging.getLogger(__name__)

_BATCH = 100
_WAITING = 10_000
"""Messages in memory. The broker bounds those of QoS 1; past this, those of QoS 0 are dropped."""


class MqttWorker:
    """Its session is persistent, so the broker keeps QoS 1 messages while the service is away."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._intake = Intake(db)
        self._topic = settings.mqtt_topic
        self._inbox: queue.SimpleQueue[tuple[int, MQTTMessage]] = queue.SimpleQueue()
        self._batch: list[tuple[int, MQTTMessage]] = []
        self._connection = 0
        self.subscribed = False
        self._client = Client(
            CallbackAPIVersion.VERSION2,
            settings.mqtt_client_id,
            clean_session=False,
            manual_ack=True,
        )
        self._connect(settings.mqtt_url or "")

    def _connect(self, url: str) -> None:
        client, parts = self._client, urlsplit(url)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if secure := parts.scheme == "mqtts":
            client.tls_set()
        client.on_connect = lambda _, __, ___, reason, ____: self._connected(reason)
        client.on_subscribe = lambda _, __, ___, reasons, ____: self._granted(reasons[0])
        client.on_disconnect = lambda *_: self._lost()
        client.on_connect_fail = lambda *_: self._lost()
        client.on_message = lambda _, __, message: self._received(message)
        client.reconnect_delay_set(1, 10)
        client.connect_async(parts.hostname or "", parts.port or (8883 if secure else 1883))
        client.loop_start()

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            log.error("the broker refused the connection", extra={"cause": str(reason)})
        else:
            self._client.subscribe(f"{self._topic}/+/samples", qos=1)

    def _granted(self, reason: ReasonCode) -> None:
        self.subscribed = not reason.is_failure
        log.info("the broker answered the subscription", extra={"answer": str(reason)})

    def _lost(self) -> None:
        self._connection += 1
        self.subscribed = False
        log.warning("no connection to the broker; trying again")

    def _received(self, message: MQTTMessage) -> None:
        if message.qos or self._inbox.qsize() < _WAITING:
            self._inbox.put((self._connection, message))

    def turn(self) -> None:
        if not self._batch:
            self._batch.append(self._inbox.get())
        while len(self._batch) < _BATCH and not self._inbox.empty():
            self._batch.append(self._inbox.get())
        sent = [
            (message.topic.split("/")[-2], bytes(message.payload)) for _, message in self._batch
        ]
        for (id, _), outcome in zip(sent, self._intake.store(sent), strict=True):
            if isinstance(outcome, UnavailableError):
                raise outcome
            connection, message = self._batch.pop(0)
            if isinstance(outcome, StoreywatchError):
                self._refuse(id, outcome)
            # On a new connection the broker sends it again, perhaps under another number.
            if connection == self._connection:
                self._client.ack(message.mid, message.qos)

    def _refuse(self, id: str, error: StoreywatchError) -> None:
        """MQTT has no reply, and a message left unacknowledged would block all behind it."""
        log.warning("refused a frame", extra={"structure": id, "cause": str(error)})
        body = {"error": {"code": error.code, "message": str(error)}, "time": time.time()}
        self._client.publish(f"{self._topic}/{id}/errors", json.dumps(body))
        processes.count_now(self._db, "mqtt_refusals")


def run(settings: Settings) -> None:
    db = Database(settings.redis_url)
    worker = MqttWorker(db, settings)
    start_heartbeat(db, settings.worker_name("mqtt"), lambda: worker.subscribed)
    keep_running(worker.turn)
