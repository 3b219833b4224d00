"""Which version of the baseline is on offer."""

from collections.abc import Sequence
from contextlib import suppress

from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.results import QUIET
from storeywatch.store import findings
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.structures import Activation, BaselineVersion, Config


def standing_offer(
    db: Database,
    config: Config,
    versions: Sequence[BaselineVersion],
    activations: Sequence[Activation],
) -> BaselineVersion | None:
    """The newest version that extends the active baseline, and whose events are still harmless.

    Any activation answers the offers before it, so activating the active baseline declines them.
    Both lists are newest first.
    """
    if config.misfit or not activations:
        return None
    keys = structure_keys(config.structure.id)
    for version in versions:
        if version.extends == config.baseline and version.created.time > activations[0].time:
            with suppress(NotFoundError):
                events = [findings.read_event(db, keys, id) for id in version.events]
                if all(event.verdict in QUIET for event in events):
                    return version
    return None
