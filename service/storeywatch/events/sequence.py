"""What earlier earthquakes left in a building, and what this one added."""

from collections.abc import Iterator, Mapping, Sequence

from storeywatch.domain.event import Event, StoreyDrift, drift_percent, name_storeys
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events import stiffness
from storeywatch.events.levels import drift_level, drift_of_loss, worst

Ratios = Mapping[tuple[Direction, int], float | None]


def in_sequence(structure: Structure, event: Event, past: Sequence[Event]) -> Event:
    """`event` with the worst drift that each storey had in the `past` ones."""
    ratios: dict[tuple[Direction, int], float] = {}
    for row in (row for one in past for row in one.drifts_by_storey):
        place, reached = (
            (row.direction, row.storey),
            row.low if row.high is None else row.peak_ratio,
        )
        ratios[place] = max(ratios.get(place, 0.0), reached)
    return with_earlier_ratios(structure, event, ratios)


def with_earlier_ratios(structure: Structure, event: Event, ratios: Ratios) -> Event:
    """A storey's level is the worst that it has reached, since damage stays until it is repaired.

    Where no earlier event is known, a loss of stiffness from before the shaking tells of one.
    """
    lost = {
        (one.direction, one.storey): one.low for one in stiffness.losses(structure, event.before)
    }
    anew = {(one.direction, one.storey) for one in stiffness.new_losses(structure, event)}

    def updated(row: StoreyDrift) -> StoreyDrift:
        place = row.direction, row.storey
        reached = ratio = ratios.get(place)
        if ratio is None and place in lost:
            reached = drift_of_loss(structure, row.storey, lost[place])
        earlier = drift_level(structure, [row.storey], reached or 0.0)
        level = row.level if earlier == "none" else worst([row.level, earlier])
        # The calm afterwards may place a slip that the shaking alone could not.
        yielded = True if row.yielded is None and row.exceeded and place in anew else row.yielded
        return row.model_copy(update={"earlier_ratio": ratio, "level": level, "yielded": yielded})

    return event.model_copy(update={"drifts_by_storey": list(map(updated, event.drifts_by_storey))})


def describe_sequence(structure: Structure, event: Event) -> Iterator[str]:
    """What this event added to damage from before it; nothing if there was none."""
    rows = [row for row in event.drifts_by_storey if not row.isolator]
    strained = [row for row in rows if (row.earlier_ratio or 0.0) > row.limit]
    softened = stiffness.losses(structure, event.before)
    if strained:
        most = max(strained, key=lambda row: (row.earlier_ratio or 0.0) / row.limit)
        yield (
            f"Earlier shaking took {name_storeys(row.storey for row in strained)} past the limit, "
            f"and storey {most.storey} furthest: {drift_percent(most.earlier_ratio or 0.0)} "
            f"in {most.direction}."
        )
    elif softened:
        yield (
            f"Before this shaking, {name_storeys(one.storey for one in softened)} had "
            "already lost stiffness."
        )
    else:
        return
    worse = {
        row.storey for row in rows if row.exceeded and row.peak_ratio > (row.earlier_ratio or 0.0)
    }
    worse |= {one.storey for one in stiffness.new_losses(structure, event)}
    bounded = all(
        row.high is not None and row.high < max(row.limit, row.earlier_ratio or 0.0) for row in rows
    )
    if worse:
        yield f"This shaking left {name_storeys(worse)} worse than before."
    elif rows and bounded and not stiffness.fall(structure, event.before, event.after):
        yield (
            "No worse than before: no storey went past its limit or its earlier peak, or "
            "lost more stiffness."
        )
