import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service, free_port, wait_for
from storeywatch.domain.frames import Frame
from tests.conftest import missing
from tests.manual import examples


@contextmanager
def mosquitto(folder, port):
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if not program or not shutil.which("mosquitto_pub"):
        missing("mosquitto and its clients are not installed")
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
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


def publish(client, numbers):
    for number in numbers:
        frame = Frame(np.array([1.7e9 + number]), ("f1",), np.array([[float(number)]]))
        payload = frame.to_binary() if number % 2 else frame.to_json()
        client.publish("storeywatch/tower/samples", payload, qos=1).wait_for_publish(30)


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
        with mosquitto(tmp_path, port) as client:
            wait_for(service.is_ready)
            publish(client, range(300, 310))
            wait_for(lambda: has_all(310))

            service.add(shear_structure(id="tower-a"))
            [example] = [text for language, text in examples("service.md") if language == "sh"]
            broker = os.environ | {"BROKER": "127.0.0.1", "BROKER_PORT": str(port)}
            subprocess.run(["sh", "-ec", example], env=broker, check=True)
            wait_for(lambda: service.series("tower-a", "f1")[1].tolist() == [0.1, 0.2, 0.3])
    finally:
        service.stop()
