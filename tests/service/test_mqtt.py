import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
import trustme
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service, free_port, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.domain.limits import MAX_SECONDS_AHEAD
from storeywatch.store.keys import MQTT_TOPICS, ROLES
from tests.conftest import missing
from tests.manual import example


@contextmanager
def mosquitto(folder, port, more=""):
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if not program or not shutil.which("mosquitto_pub"):
        missing("mosquitto and its clients are not installed")
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nuser root\n{more}")
    broker = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
    client = Client(CallbackAPIVersion.VERSION2)
    try:
        wait_for(lambda: is_listening(port))
        client.connect("127.0.0.1", port)
        client.loop_start()
        yield client
    finally:
        client.loop_stop()
        broker.terminate()
        broker.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def publish(client, numbers, topic="storeywatch", start=1.7e9, id="tower"):
    for number in numbers:
        frame = Frame(np.array([start + number]), ("f1",), np.array([[float(number)]]))
        payload = frame.to_binary() if number % 2 else frame.to_json()
        client.publish(f"{topic}/{id}/samples", payload, qos=1).wait_for_publish(30)


@pytest.mark.slow
def test_a_stream_arrives_whole_through_restarts_of_the_service_and_the_broker(tmp_path):
    port = free_port()
    service = Service(tmp_path, "--roles", "api,mqtt", "--mqtt-url", f"mqtt://127.0.0.1:{port}")

    def has_all(count):
        return service.series("tower", "f1")[1].tolist() == list(range(count))

    try:
        with mosquitto(tmp_path, port) as client:
            service.start().add(shear_structure())
            errors = []
            client.on_message = lambda _, __, message: errors.append(json.loads(message.payload))
            client.subscribe("storeywatch/tower/errors")
            client.publish("storeywatch/tower/samples", "nonsense", qos=1)
            publish(client, range(100))
            assert wait_for(lambda: errors)[0]["error"]["code"] == "bad_input"

            service.child("store").suspend()  # what arrives now cannot be made durable
            publish(client, range(100, 200))
            service.kill()
            publish(client, range(200, 300))
            service.start()
            wait_for(lambda: has_all(300))

        wait_for(lambda: not service.is_ready())
        assert 'storeywatch_workers{role="mqtt"} 0.0' in service.http.get("/metrics").text
        with mosquitto(tmp_path, port) as client:
            wait_for(service.is_ready)
            publish(client, range(300, 310))
            wait_for(lambda: has_all(310))
            wait_for(lambda: "sessions_lost_total 1.0" in service.http.get("/metrics").text)

            service.add(shear_structure(id="tower-a"))
            command = example("service.md", "mosquitto_pub")
            broker = os.environ | {"BROKER": "127.0.0.1", "BROKER_PORT": str(port)}
            subprocess.run(["sh", "-ec", command], env=broker, check=True)
            wait_for(lambda: service.series("tower-a", "f1")[1].tolist() == [0.1, 0.2, 0.3])
    finally:
        service.stop()


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker's plain client, and the options with which to reach its port for mutual TLS."""
    folder, authority, port = tmp_path_factory.mktemp("broker"), trustme.CA(), free_port()
    ca, cert, key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(ca)
    issued.cert_chain_pems[0].write_to_path(cert)
    issued.private_key_pem.write_to_path(key)
    listener = f"listener {port} 127.0.0.1\nrequire_certificate true\n"
    listener += f"cafile {ca}\ncertfile {cert}\nkeyfile {key}\n"
    with mosquitto(folder, free_port(), listener) as client:
        url = f"mqtts://127.0.0.1:{port}"
        yield client, ["--mqtt-url", url, "--mqtt-ca", ca, "--mqtt-cert", cert, "--mqtt-key", key]


@pytest.fixture
def subscriber(service, tmp_path):
    """Runs an `mqtt` role on the shared service's store."""
    url = f"unix://{service.redis().get_connection_kwargs()['path']}"

    @contextmanager
    def subscriber(*options, until="the broker answered the subscription"):
        role = Service(tmp_path, "--roles", "mqtt", "--redis-url", url, *options).start(wait=False)
        try:
            wait_for(lambda: until in role.log.read_text())
            yield role
        finally:
            role.__exit__()
            with service.redis() as store:
                store.delete(ROLES)  # or the shared service would go on expecting the role

    return subscriber


@pytest.mark.parametrize(("given", "cause"), [(2, "verify failed"), (4, "CERTIFICATE_REQUIRED")])
def test_a_tls_failure_is_logged_with_its_cause(secured, subscriber, given, cause):
    with subscriber(*secured[1][:given], until=cause) as role:
        assert "answered the subscription" not in role.log.read_text()


def test_an_old_topic_is_left_and_a_frame_ahead_of_the_clock_is_kept(service, secured, subscriber):
    client, options = secured
    service.add(shear_structure(id="by-mqtt"))

    def stored():
        return service.series("by-mqtt", "f1")[1].tolist()

    with subscriber(*options, "--mqtt-topic", "old"):
        publish(client, [0], "old", id="by-mqtt")
        wait_for(stored)
        with service.redis() as store:
            wait_for(lambda: store.exists(MQTT_TOPICS))
    publish(client, [1], "old", id="by-mqtt")
    with subscriber(*options, "--mqtt-topic", "site/new") as role:
        publish(client, [2], "old", id="by-mqtt")
        publish(client, [3], "site/new", time.time() + MAX_SECONDS_AHEAD, id="by-mqtt")
        wait_for(lambda: 3 in stored())
        assert stored() == [0, 1, 3]
        assert "lost the session" not in role.log.read_text()
