"""What healthy sensors showed at commissioning."""

from collections.abc import Sequence

from storeywatch.analysis.stored import Stored
from storeywatch.record import Record
from storeywatch.structure import Structure


class SensorReference(Stored):
    channels: tuple[str, ...] = ()


def learn_reference(structure: Structure, records: Sequence[Record]) -> SensorReference | None:
    """From healthy records in SI, or with none from the structure's masses and stiffnesses."""
    names = sorted({name for record in records for name in record.channels})
    return SensorReference(channels=tuple(names)) if names else None
