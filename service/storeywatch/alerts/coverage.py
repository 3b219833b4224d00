"""Warns of critical alerts that reach no receiver, and of receivers that get no alerts."""

from collections.abc import Collection, Iterator, Sequence

from storeywatch.alerts.engine import KINDS
from storeywatch.alerts.rule import duration, listed
from storeywatch.domain.receiver import Route, weakness

_FAILURES = 3
"""Consecutive failed attempts after which a receiver counts as failing."""


def uncovered(routes: Sequence[Route], structures: Collection[str]) -> list[str]:
    """Critical alerts that would reach no receiver at once."""
    first = [r.receiver for r in routes if r.enabled and not r.receiver.escalate_after]
    critical = [kind for kind, rule in KINDS.items() if rule.severity == "critical"]
    if not any(receiver.passes(kind, "critical") for receiver in first for kind in critical):
        return ["Critical alerts have no receiver: they show only in the console."]
    missed: dict[tuple[str, ...], list[str]] = {}
    for id in structures:
        own = [receiver for receiver in first if receiver.covers(id)]
        if kinds := [k for k in critical if not any(r.passes(k, "critical") for r in own)]:
            missed.setdefault(tuple(sorted(kinds)), []).append(id)
    return [
        f"Critical alerts ({', '.join(kinds)}) of {listed(ids)} have no receiver."
        for kinds, ids in missed.items()
    ]


def problems(route: Route, structures: Collection[str], now: float) -> Iterator[str]:
    receiver, health = route.receiver, route.health
    if health.gone:
        yield "It answered 410 Gone, so it is disabled. Enable it once it is mended."
    elif health.failures >= _FAILURES and health.failing_since:
        lasted = duration(now - health.failing_since)
        yield f"It keeps failing: {health.failures} attempts in {lasted}, lately {health.detail}."
    if receiver.format == "heartbeat":
        return
    if not any(receiver.passes(kind, rule.severity) for kind, rule in KINDS.items()):
        yield "Its filter can never match: no alert has one of those kinds and such a severity."
    if unknown := [id for id in receiver.structures if id not in structures]:
        never = "Its filter can never match" if len(unknown) == len(receiver.structures) else ""
        yield f"{never or 'Part of its filter cannot match'}: there is no {listed(unknown)}."
    if receiver.format == "webhook" and (weak := weakness(receiver.secret or "")):
        yield f"Its secret still signs, but is weak: {weak}."
