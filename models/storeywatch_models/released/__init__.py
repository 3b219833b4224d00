"""Import paths that earlier releases offered, and the modules that they now stand for."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "storeywatch.alert": "storeywatch.domain.alert",
    "storeywatch.analysis.assess": "storeywatch.assessment.assess",
    "storeywatch.analysis.baseline": "storeywatch.assessment.baseline",
    "storeywatch.analysis.commission": "storeywatch.commissioning.commission",
    "storeywatch.analysis.events": "storeywatch.events",
    "storeywatch.analysis.sensors": "storeywatch.assessment.sensors",
    "storeywatch.analysis.summary": "storeywatch.commissioning.summary",
    "storeywatch.errors": "storeywatch.domain.errors",
    "storeywatch.event": "storeywatch.domain.event",
    "storeywatch.frames": "storeywatch.domain.frames",
    "storeywatch.limits": "storeywatch.domain.limits",
    "storeywatch.record": "storeywatch.domain.record",
    "storeywatch.results": "storeywatch.domain.results",
    "storeywatch.structure": "storeywatch.domain.structure",
    "storeywatch.units": "storeywatch.domain.units",
    "storeywatch_models.arrays": "storeywatch_models.signals.arrays",
    "storeywatch_models.motion": "storeywatch_models.signals.motion",
    "storeywatch_models.prior": "storeywatch_models.building.prior",
    "storeywatch_models.simulator": "storeywatch_models.simulation.linear",
}
SPLIT_OFF = {"storeywatch.alert": ("storeywatch.domain.receiver", ("DeliveryAttempt", "Receiver"))}
"""For an old path, a further module and the names that it has taken over."""
_EMPTIED = "storeywatch.analysis"
"""A package that remains only as the parent of moved modules."""


class _MovedModules:
    """Imports an old path as the very module that replaced it, so that classes stay identical."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in MOVED or name == _EMPTIED:
            return ModuleSpec(name, self, is_package=name == _EMPTIED)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__
        if old in MOVED:
            sys.modules[old] = import_module(MOVED[old])
        if old in SPLIT_OFF:
            source, names = SPLIT_OFF[old]
            vars(sys.modules[old]).update({n: getattr(import_module(source), n) for n in names})


sys.meta_path.append(_MovedModules())
