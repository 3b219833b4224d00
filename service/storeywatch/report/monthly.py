"""The owner's report on one month: one printable page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from storeywatch.assessment.review import SmallestLoss
from storeywatch.domain.alert import Alert
from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.event import name_storeys
from storeywatch.domain.history import Trend
from storeywatch.domain.inspection import DECISIONS, Inspection
from storeywatch.domain.results import QUIET
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY, UNITS
from storeywatch.history.table import ROW, WATCHED, Table, channel_heading, in_order, mode_heading
from storeywatch_models.history.cells import DAY, YEAR
from storeywatch_models.history.seasons import months_seen
from storeywatch_models.signals.arrays import FloatArray

_MOSTLY_WATCHED = 0.9
"""Under this share of the month, the headline says how much was watched."""
_MODES = 3
_WIDTH, _HEIGHT = 1000, 200
"""Of the chart's own coordinates."""
_LEAST_RANGE = 0.02
"""Of the frequency, either way, so that scatter does not look like a trend."""

_TEMPLATES = Environment(
    loader=PackageLoader("storeywatch.report"), autoescape=True, undefined=StrictUndefined
)


@dataclass(frozen=True)
class Month:
    first: datetime
    """Its first moment, in the building's time zone."""

    @classmethod
    def named(cls, name: str, structure: Structure) -> "Month":
        try:
            first = datetime.strptime(name, "%Y-%m")
        except ValueError:
            first = datetime.min
        if not 1971 <= first.year <= 9000:
            raise BadInputError("a month is written as 2027-01")
        return cls(first.replace(tzinfo=ZoneInfo(structure.timezone or "UTC")))

    def shifted(self, months: int) -> "Month":
        year, month = divmod(12 * self.first.year + self.first.month - 1 + months, 12)
        return Month(self.first.replace(year=year, month=month + 1))

    @property
    def start(self) -> float:
        return self.first.timestamp()

    @property
    def end(self) -> float:
        return self.shifted(1).start


@dataclass(frozen=True)
class MonthlyReport:
    structure: Structure
    month: Month
    now: float
    rows: Table
    """The month's half hours."""
    daily: Table
    expected: Table
    trend: Trend
    events: Sequence[EventDigest]
    alerts: Sequence[Alert]
    inspections: Sequence[Inspection]
    smallest: Sequence[SmallestLoss] | None
    """What the baseline of that month could show; None if there was none."""

    def html(self) -> str:
        template = _TEMPLATES.get_template("monthly.html")
        return template.render(report=self, decisions=DECISIONS, gravity=GRAVITY)

    def day(self, time: float) -> str:
        moment = datetime.fromtimestamp(time, self.month.first.tzinfo)
        return f"{moment.day} {moment:%b %Y}"

    @property
    def end(self) -> float:
        return min(self.month.end, self.now)

    @property
    def _seconds(self) -> FloatArray:
        """(row,). A row of modes from an earlier system counts as its whole half hour."""
        modes = self.rows.matrix([mode_heading(name) for name in self.rows.modes])
        watched = self.rows.matrix([WATCHED])[:, 0]
        return np.where(np.isnan(watched), ROW * ~np.isnan(modes).all(axis=1), watched)

    @property
    def watched(self) -> float:
        return min(float(self._seconds.sum()) / (self.end - self.month.start), 1.0)

    @property
    def watched_days(self) -> list[float]:
        """The share of each of the month's days."""
        days = round((self.month.end - self.month.start) / DAY)
        edges = [(self.month.first + timedelta(days=day)).timestamp() for day in range(days + 1)]
        seconds = np.histogram(self.rows.time, edges, weights=self._seconds)[0]
        return [float(share) for share in np.minimum(seconds / np.diff(edges), 1.0)]

    @property
    def changes(self) -> list[str]:
        """Those found by the month's end: within the year before, or still going on."""
        return [
            change.sentence
            for change in self.trend.changes
            if change.found < self.end
            and (change.kind == "drift" or change.found > self.end - YEAR)
        ]

    @property
    def headline(self) -> tuple[str, str]:
        """A look, and a sentence."""
        kinds = {(alert.kind, alert.severity) for alert in self.alerts}
        verdicts = {event.verdict for event in self.events}
        if "inspect" in verdicts or any(severity == "critical" for _, severity in kinds):
            return "inspect", "The monitoring called for an engineer's attention."
        if self.changes or any(kind in ("trend", "limit") for kind, _ in kinds):
            return "doubt", "The monitoring shows a change that an engineer should look into."
        if verdicts - set(QUIET):
            return "doubt", "The building shook, and the monitoring could not tell what that did."
        if self.structure.recording == "triggered":
            return "doubt", "No record showed a change. Between records, nothing is watched."
        if not self.watched:
            return "doubt", "The building's stiffness was not watched."
        if any(kind == "unassessed" for kind, _ in kinds):
            return "doubt", "No change was proven, but at times the monitoring could not tell."
        if self.watched < _MOSTLY_WATCHED:
            return "doubt", f"No change was seen, but only {self.watched:.0%} was watched."
        return "quiet", "No change was seen."

    @property
    def _modes(self) -> list[str]:
        seen = self._median_of(self.month) or self.daily.frequencies()
        return sorted(seen, key=seen.__getitem__)[:_MODES]

    def _median_of(self, month: Month) -> dict[str, float]:
        return self.daily.between(month.start - DAY / 2, month.end - DAY / 2).frequencies()

    @property
    def frequencies(self) -> Iterator[tuple[str, float, list[float | None]]]:
        """Each mode's median in Hz, and its change since last month and since last year."""
        now, *earlier = (self._median_of(self.month.shifted(back)) for back in (0, -1, -12))
        for name in filter(now.__contains__, self._modes):
            yield name, now[name], [now[name] / e[name] - 1 if name in e else None for e in earlier]

    @property
    def chart(self) -> dict[str, object] | None:
        """The lowest mode's daily medians over thirteen months."""
        start, end = self.month.shifted(-12).start, self.month.end
        tables = self.daily.between(start, end), self.expected.between(start, end)
        lines = [
            table.matrix([mode_heading(n) for n in self._modes[:1]]).ravel() for table in tables
        ]
        if np.isnan(lines[0]).all():
            return None
        middle = float(np.nanmedian(lines[0]))
        reach = 1.1 * max(_LEAST_RANGE * middle, np.nanmax(np.abs(np.concatenate(lines) - middle)))
        paths = []
        for table, values in zip(tables, lines, strict=True):
            time, values = table.time[~np.isnan(values)], values[~np.isnan(values)]
            x, y = (time - start) / (end - start), (1 - (values - middle) / reach) / 2
            moves = np.where(np.diff(time, prepend=-np.inf) > 2 * DAY, "M", "L")
            points = zip(moves, _WIDTH * x, _HEIGHT * y, strict=True)
            paths.append("".join(f"{move}{x:.0f} {y:.0f}h0" for move, x, y in points))
        return {
            "mode": self._modes[0],
            "paths": paths,
            "labels": [middle + reach, middle, middle - reach],
            "months": [f"{self.month.shifted(back).first:%b}" for back in range(-12, 1)],
        }

    @property
    def slow(self) -> Iterator[tuple[str, str]]:
        """Each slow channel's name, and its range in its own unit."""
        channels = {channel_heading(channel): channel for channel in self.structure.slow_channels}
        for heading in in_order(channels):
            channel = channels[heading]
            values = self.rows.matrix([heading])[:, 0] / UNITS[channel.unit][1]
            values = values[~np.isnan(values)]
            unit = channel.unit.replace("degC", "°C")
            text = f"{values.min():.3g} to {values.max():.3g} {unit}" if len(values) else "not read"
            yield channel.name, text

    @property
    def sight(self) -> Iterator[str]:
        """What the sensors could and could not have seen."""
        if self.smallest is None:
            yield "The building had no baseline, so no loss of stiffness could be seen."
            return
        for direction in sorted({one.direction for one in self.smallest}):
            own = [one for one in self.smallest if one.direction == direction]
            if seen := sorted(one.loss for one in own if one.loss):
                sizes = " to ".join(dict.fromkeys(f"{loss:.0%}" for loss in (seen[0], seen[-1])))
                worst = max(own, key=lambda one: one.loss or 0.0).storey
                hardest = f" It is hardest to see in storey {worst}." if " to " in sizes else ""
                yield f"In {direction}, a storey would show once it lost {sizes}.{hardest}"
            if blind := [one.storey for one in own if not one.loss]:
                yield f"In {direction}, no loss in {name_storeys(blind)} alone would show."
        sensed = {channel.direction for channel in self.structure.motion_channels if channel.level}
        for axis in sorted({"x", "y"} - sensed):
            yield f"No sensor on the floors measures along {axis}."
        known = self.daily.between(-np.inf, self.end)
        modes = known.matrix([mode_heading(name) for name in known.modes])
        months = len(months_seen(known.time[~np.isnan(modes).all(axis=1)]))
        if months < 12:
            yield (
                f"The building had been seen in {months} of the year's 12 months. Until all are "
                "known, a slow loss in all storeys cannot be told from a season."
            )
