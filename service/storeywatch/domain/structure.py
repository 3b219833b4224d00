"""A building, its sensors and how it is monitored."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic_core import to_json

from storeywatch.domain.limits import MAX_CHANNELS, MAX_STOREYS
from storeywatch.domain.schema import Schema, refuse
from storeywatch.domain.units import (
    BORROWS_UNITS,
    MOTIONS,
    UNITS,
    Quantity,
    Unit,
    standard_spelling,
)

Direction = Literal["x", "y", "z"]
BuildingType = Literal[
    "wood",
    "steel_moment_frame",
    "braced_steel",
    "concrete_frame",
    "concrete_wall",
    "infill",
    "unreinforced_masonry",
]
CodeLevel = Literal["high", "moderate", "low", "pre"]

_NOT_LEARNT = ("drift_limit", "drift_levels", "isolator", "range", "source", "changes", "stated")
"""Keys of storeys and channels that may change under a baseline."""

ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"


def _usable_scale(scale: float) -> float:
    if not 1e-30 <= abs(scale) <= 1e30:
        raise ValueError("a scale must not be zero, and its size must lie within 1e-30 to 1e30")
    return scale


def _usable_name(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("a channel name must be printable, with no space at either end")
    if name.casefold() == "time":
        raise ValueError("'time' names a record's time column; give the channel another name")
    return name


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as 'Europe/Rome'") from None
    return name


def _absent(value: object) -> bool:
    """A design baseline's id is a hash of its structure, which unused keys must not change."""
    return value is None


def _spelt_unit(unit: object) -> object:
    return standard_spelling(unit) if isinstance(unit, str) else unit


def _lower_case(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


TypedUnit = Annotated[Unit, BeforeValidator(_spelt_unit)]
AccelerationUnit = Annotated[
    Literal["m/s2", "cm/s2", "mm/s2", "gal", "g"], BeforeValidator(_spelt_unit)
]
TypedDirection = Annotated[Direction, BeforeValidator(_lower_case)]
Pattern = Annotated[str, Field(min_length=1, max_length=300)]
Positive = Annotated[float, Field(gt=0, le=1e30)]
Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]
Period = Annotated[float, Field(ge=0, le=100)]
Ratio = Annotated[float, Field(gt=0, lt=1)]
Scale = Annotated[float, AfterValidator(_usable_scale)]
ChannelName = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_usable_name)]
TimeZone = Annotated[str, Field(max_length=100), AfterValidator(_known_zone)]


def _shown(value: object) -> str:
    """A value as a structure file has it."""
    text = to_json(value).decode().replace('"', "").replace(":", ": ").replace(",", ", ")
    return "none" if value is None else text


class Isolator(Schema):
    travel: Positive
    """m of clearance."""


class Location(Schema):
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    address: Annotated[str, Field(max_length=500)] | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            lacking = "latitude" if self.latitude is None else "longitude"
            refuse([((lacking,), "give both latitude and longitude, or neither")])
        return self


class Tiers(Schema):
    """The demand at which each level of damage begins."""

    slight: Positive
    moderate: Positive
    extensive: Positive
    complete: Positive

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if not self.slight < self.moderate < self.extensive < self.complete:
            raise ValueError("the levels must rise from slight to moderate, extensive and complete")
        return self


class DriftTiers(Tiers):
    """Drift over height."""

    @model_validator(mode="after")
    def _ratios(self) -> Self:
        if self.complete >= 1:
            raise ValueError("drift levels are ratios: write 0.005 for 0.5%")
        return self


class AccelerationTiers(Tiers):
    """Peak floor acceleration."""

    unit: AccelerationUnit


class DesignSpectrum(Schema):
    """Pseudo-acceleration at 5% damping, with straight lines between its points."""

    periods: Annotated[tuple[Period, ...], Field(min_length=2, max_length=1000)]
    """s."""
    accelerations: Annotated[tuple[Positive, ...], Field(max_length=1000)]
    unit: AccelerationUnit

    @model_validator(mode="after")
    def _a_curve(self) -> Self:
        if len(self.periods) != len(self.accelerations):
            raise ValueError("give one acceleration for each period")
        if any(first >= second for first, second in pairwise(self.periods)):
            raise ValueError("the periods must rise")
        return self


class Storey(Schema):
    height: Positive
    """m."""
    mass: Positive | None = None
    """kg, of the floor above the storey."""
    stiffness: dict[TypedDirection, Positive] | None = None
    """N/m."""
    drift_limit: Ratio | None = None
    """Drift over height at which this storey should be inspected."""
    drift_levels: DriftTiers | None = None
    isolator: Isolator | None = None
    """Makes this storey an isolation layer, which yields by design."""


class SensorChange(Schema):
    """From `time` on, the channel's values are multiplied by `scale` instead."""

    time: float
    scale: Scale
    note: Annotated[str, Field(max_length=1000)] = ""


class Source(Schema):
    """Where a channel is found in records that do not use its name. `*` matches any text."""

    file: Pattern | None = None
    trace: Pattern | None = None
    column: Pattern | None = None
    """A table's word for `trace`."""
    offset: Annotated[float, Field(ge=-1e10, le=1e10)] = 0.0
    """Seconds added to the file's times, for a logger whose clock is off."""

    @model_validator(mode="after")
    def _one_name(self) -> Self:
        if self.trace and self.column:
            raise ValueError("give a trace or a column, not both")
        return self


class Response(Schema):
    """A second-order high-pass filter between the motion and the samples, as a geophone is."""

    corner: Annotated[float, Field(gt=0, le=1000)]
    """Hz."""
    damping: Annotated[float, Field(gt=0, le=10)] = 0.7
    """Ratio of critical."""


class Channel(Schema):
    model_config = ConfigDict(serialize_by_alias=True)

    name: ChannelName
    level: Annotated[int, Field(ge=0)] | None = None
    direction: TypedDirection | None = None
    position: tuple[Coordinate, Coordinate] | None = None
    """m along x and y from a corner of the plan."""
    angle: Annotated[float, Field(ge=-360, le=360)] = 0.0
    """Degrees anticlockwise from `direction`, seen from above."""
    unit: TypedUnit
    scale: Scale = 1.0
    range: Positive | None = None
    """The sensor's full scale, in `unit`."""
    relative: bool = False
    inputs: Annotated[tuple[ChannelName, ...], Field(max_length=16, fail_fast=True)] | None = None
    source: Pattern | Source | None = None
    changes: Annotated[tuple[SensorChange, ...], Field(max_length=1000, fail_fast=True)] = ()
    response: Response | None = Field(default=None, exclude_if=_absent)
    stated: Annotated[Quantity, BeforeValidator(_lower_case)] | None = Field(
        default=None, alias="quantity", exclude_if=_absent
    )
    """Needed where the unit would mean motion: a crack in mm, or wind in m/s."""
    limit: tuple[float | None, float | None] | None = Field(default=None, exclude_if=_absent)
    """The least and greatest value of a slow channel that raise no alert, in `unit`."""

    @property
    def quantity(self) -> Quantity:
        return self.stated or UNITS[self.unit][0]

    @property
    def is_motion(self) -> bool:
        return self.quantity in MOTIONS

    @property
    def axis(self) -> tuple[float, float]:
        """The unit vector in plan along which it measures; zero unless it is horizontal."""
        if not self.is_motion or self.direction == "z":
            return 0.0, 0.0
        turn = math.radians(self.angle + (90 if self.direction == "y" else 0))
        return round(math.cos(turn), 12), round(math.sin(turn), 12)

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if self.is_motion and not self.limit:
            advice = f"channel {self.name!r} measures motion: give a level and a direction"
            refuse(((key,), advice) for key in ("level", "direction") if dict(self)[key] is None)
        if self.relative and self.level == 0:
            cause = f"channel {self.name!r} is on the ground, so it cannot be relative"
            refuse([(("relative",), cause)])
        return self

    @model_validator(mode="after")
    def _suits_its_quantity(self) -> Self:
        name, quantity = self.name, self.quantity
        kinds = (quantity, BORROWS_UNITS.get(quantity))
        if UNITS[self.unit][0] not in kinds:
            units = ", ".join(unit for unit, (kind, _) in UNITS.items() if kind in kinds)
            raise ValueError(f"channel {name!r} measures {quantity}: its unit is one of {units}")
        if self.response and not self.is_motion:
            raise ValueError(f"channel {name!r} measures {quantity}, so it has no `response`")
        if self.limit and self.is_motion:
            raise ValueError(f"channel {name!r} has a `limit`: give it a slow `quantity`")
        least, greatest = self.limit or (None, None)
        if least is not None and greatest is not None and least >= greatest:
            raise ValueError(f"the `limit` of channel {name!r} must be [least, greatest]")
        return self


class Monitor(Schema):
    """Durations are seconds of sample time, except `silence` and `test_interval`."""

    window: Annotated[float, Field(ge=10, le=3600)] = 60.0
    every: Annotated[float, Field(ge=1, le=86_400)] = 30.0
    lateness: Annotated[float, Field(ge=0, le=600)] = 5.0
    retention: Annotated[float, Field(ge=10, le=31 * 86_400)] = 900.0
    threshold: Ratio = 0.05
    """Share of a storey's stiffness whose loss counts as damage."""
    environmental_band: Annotated[float, Field(ge=0, lt=1)] = 0.10
    """Share of stiffness by which weather may move all storeys together."""
    trigger: Positive = 0.1
    """Ground acceleration, m/s², that opens an event: 0.01 g, felt indoors but harmless."""
    silence: Annotated[float, Field(ge=1, le=31 * 86_400)] = 60.0
    """Seconds by the wall clock after which a channel that sends nothing raises an alert."""
    test_interval: Annotated[float, Field(ge=1, le=366 * 86_400)] | None = None
    """Seconds by the wall clock within which a triggered recorder promises a record."""


def _within(position: tuple[float, float] | None, plan: tuple[float, float]) -> bool:
    """Whether a place is on the plan, or within a tenth of its size, as a balcony may be."""
    pairs = zip(position or (0, 0), plan, strict=True)
    return all(-0.1 * size <= place <= 1.1 * size for place, size in pairs)


class Structure(Schema):
    id: Annotated[str, Field(pattern=ID_PATTERN)]
    name: Annotated[str, Field(max_length=200)] | None = None
    rate: Annotated[float, Field(gt=0, le=100_000)] | None = None
    """Hz, for records that have no time column."""
    plan: tuple[Positive, Positive] | None = None
    """m along x and y."""
    location: Location | None = None
    timezone: TimeZone | None = Field(default=None, exclude_if=_absent)
    """Of the times in its files that state no zone, and of the months of its reports."""
    recording: Literal["continuous", "triggered"] = "continuous"
    damping: Ratio = 0.02
    building_type: BuildingType | None = None
    code_level: CodeLevel | None = None
    drift_limit: Ratio | None = None
    """For storeys without their own. Otherwise HAZUS gives one for `building_type`."""
    drift_levels: DriftTiers | None = None
    """For storeys without their own. Otherwise HAZUS gives them."""
    acceleration_levels: AccelerationTiers | None = None
    """For ceilings and services. Otherwise HAZUS gives them for `code_level`."""
    design_spectrum: DesignSpectrum | None = None
    storeys: Annotated[tuple[Storey, ...], Field(min_length=1, max_length=MAX_STOREYS)]
    channels: Annotated[tuple[Channel, ...], Field(min_length=1, max_length=MAX_CHANNELS)]
    monitor: Monitor = Monitor()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse([*self._channel_problems(), *self._storey_problems()])
        return self

    def _channel_problems(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        counts = Counter(channel.name for channel in self.channels)
        motion, seen = {channel.name for channel in self.motion_channels}, set()
        for at, channel in enumerate(self.channels):
            name = channel.name
            if name in seen:
                yield ("channels", at, "name"), f"{counts[name]} channels are named {name!r}"
            seen.add(name)
            if (channel.level or 0) > len(self.storeys):
                yield (
                    ("channels", at, "level"),
                    f"channel {name!r} is on level {channel.level}, "
                    f"but the roof is level {len(self.storeys)}",
                )
            if self.plan and channel.level and not _within(channel.position, self.plan):
                yield (
                    ("channels", at, "position"),
                    f"channel {name!r} lies outside the plan of {self.plan[0]:g} by "
                    f"{self.plan[1]:g} m; positions are measured from a corner",
                )
            for other in channel.inputs or ():
                if other not in motion or other == name:
                    yield (
                        ("channels", at, "inputs"),
                        f"input {other!r} of channel {name!r} is not another motion channel",
                    )

    def _storey_problems(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        massless = [at for at, storey in enumerate(self.storeys) if storey.mass is None]
        if 0 < len(massless) < len(self.storeys):
            yield ("storeys", massless[0], "mass"), "give a mass for every storey or for none"
        for direction in sorted({d for storey in self.storeys for d in storey.stiffness or ()}):
            lacking = (
                at for at, s in enumerate(self.storeys) if direction not in (s.stiffness or ())
            )
            if (at := next(lacking, None)) is not None:
                yield (
                    ("storeys", at, "stiffness", direction),
                    "give a direction's stiffness for every storey or for none",
                )

    @property
    def motion_channels(self) -> tuple[Channel, ...]:
        return tuple(channel for channel in self.channels if channel.is_motion)

    @property
    def slow_channels(self) -> tuple[Channel, ...]:
        return tuple(channel for channel in self.channels if not channel.is_motion)

    @property
    def thermometers(self) -> tuple[str, ...]:
        return tuple(c.name for c in self.channels if c.quantity == "temperature")

    @property
    def edges(self) -> tuple[tuple[float, float], tuple[float, float]] | None:
        """The least and greatest x, and y, in m: the plan's, or else the outermost sensors'."""
        if self.plan:
            return (0.0, self.plan[0]), (0.0, self.plan[1])
        places = [channel.position for channel in self.motion_channels if channel.position]
        if not places:
            return None
        along_x, along_y = zip(*places, strict=True)
        return (min(along_x), max(along_x)), (min(along_y), max(along_y))

    def channel(self, name: str) -> Channel:
        """The channel of that name; KeyError if there is none."""
        return {channel.name: channel for channel in self.channels}[name]

    def inputs_of(self, channel: Channel) -> tuple[str, ...]:
        """The CSNN inputs of a channel; none for one that is itself on the lowest sensed level."""
        if channel.inputs is not None:
            return channel.inputs
        if not channel.is_motion:
            return ()
        peers = [peer for peer in self.motion_channels if peer.direction == channel.direction]
        lowest = min(peer.level or 0 for peer in peers)
        if channel.level == lowest:
            return ()
        return tuple(peer.name for peer in peers if peer.level == lowest)

    def difference_from(self, commissioned: "Structure") -> str | None:
        """Why a baseline learnt on `commissioned` does not fit this structure; None if it does."""
        if all(
            getattr(self, k) == getattr(commissioned, k) for k in ("storeys", "channels", "plan")
        ):
            return None
        if len(self.storeys) != len(commissioned.storeys):
            return f"{len(self.storeys)} storeys, but the baseline has {len(commissioned.storeys)}"
        names = {channel.name for channel in self.motion_channels}
        for name in sorted(names ^ {channel.name for channel in commissioned.motion_channels}):
            owner = "structure" if name in names else "baseline"
            return f"only the {owner} has the channel {name!r}"
        pairs: list[tuple[str, Schema, Schema]] = [
            (f"storey {number}", storey, commissioned.storeys[number - 1])
            for number, storey in enumerate(self.storeys, 1)
        ]
        pairs += [
            (f"channel {c.name!r}", c, commissioned.channel(c.name)) for c in self.motion_channels
        ]
        if commissioned.plan and self.plan != commissioned.plan:
            learnt = _shown(commissioned.plan)
            return f"the plan is {_shown(self.plan)}, but the baseline has {learnt}"
        for place, ours, theirs in pairs:
            for key, value in ours:
                learnt = getattr(theirs, key)
                same = value == learnt or (key == "stiffness" and not value and not learnt)
                if not same and key not in _NOT_LEARNT:
                    return f"the {key} of {place} is {_shown(value)}, but was {_shown(learnt)}"
        return None
