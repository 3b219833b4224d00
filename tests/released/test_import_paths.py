import subprocess
import sys
from importlib import import_module

import pytest

from storeywatch_models.released import MOVED

OFFERED = {
    "storeywatch.alert": "Alert DeliveryAttempt Receiver",
    "storeywatch.analysis.events": "analyse_event analyse_record",
    "storeywatch.analysis.sensors": "SensorReference check_sensors learn_reference",
    "storeywatch.client": "Client Refusal",
    "storeywatch.errors": "BadInputError UnavailableError",
    "storeywatch.record": "Record Series to_si",
    "storeywatch.records": "read_record read_structure write_csv",
    "storeywatch.report": "render_report",
    "storeywatch_models.csnn": "CSNN Calculator Fit Network Options fit",
    "storeywatch_models.motion": "ACCELERATION Motion",
    "storeywatch_models.pnode": "Curve PnodeFit fit_pnode identify_prior",
    "storeywatch_models.pnode.module": "Pnode",
    "storeywatch_models.prior": "Prior",
    "storeywatch_models.simulator": "simulate synthetic_earthquake",
}


@pytest.mark.parametrize("path", OFFERED)
def test_every_released_name_still_imports(path):
    assert set(OFFERED[path].split()) <= set(vars(import_module(path)))


def test_an_old_path_is_the_same_module_as_its_new_one():
    assert all(import_module(old) is import_module(new) for old, new in MOVED.items())


def test_an_old_path_works_as_a_programs_first_import():
    program = "from storeywatch import errors; import storeywatch.record as r; r.Record({})"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
