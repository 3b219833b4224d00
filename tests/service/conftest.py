import pytest

from benchmarks.service.harness import Receiver, Service


@pytest.fixture(scope="session")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def service(tmp_path_factory, receiver):
    """One service for the tests that leave it running; each uses structures of its own."""
    with Service(tmp_path_factory.mktemp("service"), environment=receiver.environment) as service:
        yield service
    assert "Traceback" not in service.log.read_text(), service.log.read_text()
