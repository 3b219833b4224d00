"""Gauges of many structures in Prometheus's text format.

It is written here because Prometheus's client takes 1.4 s for 1,000 structures.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain

Gauges = Mapping[str, tuple[tuple[str, ...], str]]
"""Names after `storeywatch_`, each with its labels after `structure`, and its meaning."""
Reading = tuple[str, tuple[str, ...], float | None]
"""A gauge, the values of its labels with users' text escaped, and its value if it is known."""
STOREY = ("direction", "storey")


def gauge_text(gauges: Gauges, structures: Iterable[tuple[str, Iterable[Reading]]]) -> str:
    """What is not known is left out, never given as zero."""
    templates = {name: _template(name, labels) for name, (labels, _) in gauges.items()}
    lines = {
        name: [f"# HELP storeywatch_{name} {meaning}\n# TYPE storeywatch_{name} gauge\n"]
        for name, (_, meaning) in gauges.items()
    }
    for id, readings in structures:
        for name, labels, value in readings:
            if value is not None:
                lines[name].append(templates[name](float(value), id, *labels))
    return "".join(chain.from_iterable(lines.values()))


def _template(name: str, labels: tuple[str, ...]) -> Callable[..., str]:
    """Makes a line from the value, the structure and the other labels."""
    pairs = sorted(f'{label}="{{{at}}}"' for at, label in enumerate(("structure", *labels), 1))
    return ("storeywatch_" + name + "{{" + ",".join(pairs) + "}} {0!r}\n").format


def escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
