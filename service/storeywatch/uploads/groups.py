"""Which uploads are one record: a file a channel, a file that grew, or the same one again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch.domain.frames import join_series
from storeywatch.domain.record import Record, Series
from storeywatch.domain.upload import Upload

NEAR = 600.0
"""s within which the guessed dates of one record's files lie: a slow link writes them in turn."""
_SHARED = 0.5
"""Of the shorter span. Successive records overlap too, by a recorder's pre-event memory, and if
they were joined the weaker earthquake would go unjudged."""
_SAME_SAMPLE = 0.75
"""Of a sampling interval. A sample any nearer to another fills no gap."""

Load = Callable[[Upload], Record]
"""An upload's samples, with the file's own times."""


@dataclass
class Group:
    uploads: list[Upload]

    @property
    def start(self) -> float:
        return min(upload.start or 0.0 for upload in self.uploads)

    @property
    def end(self) -> float:
        return max(upload.end or 0.0 for upload in self.uploads)

    def records(self, load: Load) -> list[Record]:
        """With calendar times, in the order of their arrival."""
        return [_shifted(load(upload), upload.shift) for upload in self.uploads]

    def fitted(self, upload: Upload, load: Load) -> Upload | None:
        """The upload as a member, or None if it is of another record.

        A guessed date is too rough to align channels by, so such files share the first one's.
        """
        first = self.uploads[0]
        if (first.dating == "guessed") != (upload.dating == "guessed"):
            return None
        start, end = upload.start or 0.0, upload.end or 0.0
        if upload.dating == "guessed":
            if min(abs(start - self.start), abs(end - self.end)) > NEAR:
                return None
            start, end = (time + first.shift - upload.shift for time in (start, end))
            upload = upload.model_copy(update={"start": start, "end": end, "shift": first.shift})
        shared = min(end, self.end) - max(start, self.start)
        if shared < _SHARED * min(end - start, self.end - self.start):
            return None
        rivals = [other for other in self.uploads if set(other.channels) & set(upload.channels)]
        if upload.dating == "guessed" and not all(_agree(load(upload), load(o)) for o in rivals):
            return None
        return upload


def place(upload: Upload, groups: list[Group], load: Load) -> Group:
    """Adds an upload to the nearest group that it fits, or else to a new one in `groups`."""
    for group in sorted(groups, key=lambda group: abs(group.start - (upload.start or 0.0))):
        if member := group.fitted(upload, load):
            group.uploads.append(member)
            return group
    groups.append(Group([upload]))
    return groups[-1]


def whole_records(uploads: Sequence[Upload], load: Load) -> list[Record]:
    groups: list[Group] = []
    for upload in sorted(uploads, key=lambda upload: upload.received.time):
        place(upload, groups, load)
    return [overlaid(group.records(load), group.uploads[0].name) for group in groups]


def overlaid(records: Sequence[Record], name: str = "") -> Record:
    """Each channel from the record with most of it, or the last of equals; the rest fill its gaps.

    A file that was cut short may end in half a number, and a second copy may correct the first.
    """
    channels = {}
    for channel in dict.fromkeys(each for record in records for each in record.channels):
        parts = [record.channels[channel] for record in records if channel in record.channels]
        *others, whole = sorted(parts, key=len)
        for other in reversed(others):
            whole = _filled(whole, other)
        channels[channel] = whole
    return Record(channels, name)


def _filled(series: Series, other: Series) -> Series:
    reach = _SAME_SAMPLE * float(np.median(np.diff(series.time))) if len(series) > 1 else 0.0
    before = series.time.searchsorted(other.time - reach)
    new = before == series.time.searchsorted(other.time + reach, "right")
    return join_series([series, Series(other.time[new], other.values[new])])


def _agree(one: Record, other: Record) -> bool:
    """Whether their shared channels begin alike, but for a last sample that may be half written."""
    for name in one.channels.keys() & other.channels.keys():
        ours, theirs = one.channels[name].values, other.channels[name].values
        count = min(len(ours), len(theirs)) - 1
        if not np.array_equal(ours[:count], theirs[:count]):
            return False
    return True


def _shifted(record: Record, seconds: float) -> Record:
    channels = {name: Series(s.time + seconds, s.values) for name, s in record.channels.items()}
    return Record(channels, record.name)
