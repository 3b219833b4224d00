import numpy as np
import pytest
from filelock import FileLock

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import Receiver, Service
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission
from storeywatch_models.simulation.linear import synthetic_earthquake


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


@pytest.fixture(scope="session")
def baseline(tmp_path_factory, worker_id):
    """Of `shear_structure()`, from a minute of an earthquake. One process learns it for all."""
    own = tmp_path_factory.getbasetemp()
    file = (own if worker_id == "master" else own.parent) / "shear.baseline"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            ground = synthetic_earthquake(100, 60, 1.0, np.random.default_rng(1))
            learnt = commission(shear_structure(), [shaken([0, 0, 0], ground, noise=0.01)])
            file.write_bytes(learnt.to_bytes())
    return Baseline.from_bytes(file.read_bytes())
