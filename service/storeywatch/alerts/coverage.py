"""Warns of critical alerts that reach no receiver, and of receivers that get no alerts."""

from collections.abc import Collection, Iterator, Sequence

from storeywatch.alerts.engine import KINDS
from storeywatch.alerts.rule import duration, listed
from storeywatch.domain.receiver import Route, weakness


def uncovered(routes: Sequence[Route], structures: Collection[str]) -> list[str]:
    """Critical alerts that would reach nobody at once. It names no receiver."""
    first = [route for route in routes if route.enabled and not route.receiver.escalate_after]
    critical = sorted(kind for kind, rule in KINDS.items() if rule.severity == "critical")
    takers = {kind: [r for r in first if r.receiver.passes(kind, "critical")] for kind in critical}
    if not any(r.receiver.format != "heartbeat" for found in takers.values() for r in found):
        return ["Critical alerts have no receiver: they show only in the console."]
    missed: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for id in structures:
        troubles: dict[str, list[str]] = {}
        for kind, found in takers.items():
            if not (own := [route for route in found if route.receiver.covers(id)]):
                troubles.setdefault("have no receiver", []).append(kind)
            elif all(route.health.reaches_nobody for route in own):
                trouble = "cannot be delivered: every receiver of them keeps failing"
                troubles.setdefault(trouble, []).append(kind)
        for trouble, kinds in troubles.items():
            missed.setdefault((trouble, tuple(kinds)), []).append(id)
    return [
        f"Critical alerts ({', '.join(kinds)}) of {listed(ids)} {trouble}."
        for (trouble, kinds), ids in missed.items()
    ]


def problems(route: Route, structures: Collection[str], now: float) -> Iterator[str]:
    receiver, health = route.receiver, route.health
    if health.gone:
        yield "It answered 410 Gone, so it is disabled. Enable it once it is mended."
    for label, failing in () if health.gone else health.lasting.items():
        attempts = f"{failing.attempts} attempts in {duration(now - failing.since)}"
        yield f"Sending to {label} keeps failing ({attempts}): {failing.detail.rstrip('.')}."
    if receiver.format == "heartbeat":
        return
    if not any(receiver.passes(kind, rule.severity) for kind, rule in KINDS.items()):
        yield "Its filter can never match: no alert has one of those kinds and such a severity."
    if unknown := [id for id in receiver.structures if id not in structures]:
        never = "Its filter can never match" if len(unknown) == len(receiver.structures) else ""
        yield f"{never or 'Part of its filter cannot match'}: there is no {listed(unknown)}."
    if receiver.format == "webhook" and (weak := weakness(receiver.secret or "")):
        yield f"Its secret still signs, but is weak: {weak}."
