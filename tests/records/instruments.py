"""One earthquake as each kind of sensor records it, with StationXML and miniSEED from ObsPy."""

import io

import numpy as np
from scipy import signal

from benchmarks.planar.buildings import MASS, shear_building, shear_structure
from storeywatch.domain.record import Record
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

START = 1_709_553_600.0
RATE = 100
NAMES = ("ground", "f1", "f2", "f3")
UNITS = {"accelerometer": "m/s2", "velocity": "m/s", "geophone": "m/s", "displacement": "m"}


def high_pass(corner, damping=0.7):
    """Zeros and poles, rad/s."""
    turn = 2 * np.pi * corner
    return [0j, 0j], list(np.roots([1, 2 * damping * turn, turn**2]) + 0j)


def through(zeros, poles, values):
    """`values`, (time, channel), through an analogue filter, by a finely sampled digital one."""
    fine = signal.resample_poly(values, 10, 1)
    sections = signal.zpk2sos(*signal.bilinear_zpk(zeros, poles, 1, 10 * RATE))
    return signal.sosfilt(sections, fine, axis=0)[::10]


def recordings(peak, seed=3, calm=25):
    """Each kind's columns, (time, channel), in SI, and each storey's true peak drift ratio.

    A breeze blows throughout, and for `calm` s after the earthquake.
    """
    random = np.random.default_rng(seed)
    ground = np.pad(synthetic_earthquake(RATE, 15, peak, random), (20 * RATE, calm * RATE))
    ground = through(*high_pass(0.2), through(*high_pass(0.2), ground[:, None]))[:, 0]
    breeze = through(*high_pass(0.2), 0.01 * MASS * random.standard_normal((len(ground), 3)))
    response = simulate(shear_building([0, 0, 0]), RATE, ground, breeze)
    acceleration = np.column_stack([ground, response.acceleration])
    base = through([], [0j], ground[:, None])
    velocity = base + np.pad(response.velocity, ((0, 0), (1, 0)))
    displacement = through([], [0j], base) + np.pad(response.displacement, ((0, 0), (1, 0)))
    kinds = (acceleration, velocity, through(*high_pass(4.5), velocity), displacement)
    noisy = [each + 2e-4 * each.std() * random.standard_normal(each.shape) for each in kinds]
    drifts = np.abs(np.diff(response.displacement, prepend=0)).max(axis=0) / 3
    return dict(zip(UNITS, noisy, strict=True)), drifts


def as_record(columns, rate=RATE):
    time = START + np.arange(len(columns)) / rate
    return Record.from_columns(time, dict(zip(NAMES, columns.T, strict=True)))


def structure_of(kind, id="tower", station=None, **channel):
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": UNITS[kind], **channel}
        | ({"source": f"XX.{station}.0{level}.EHE"} if station else {})
        for level, name in enumerate(NAMES)
    ]
    return shear_structure(id=id, channels=channels, drift_limit=0.005)


def inventory(station, gains, zeros=(), poles=(), unit="M/S"):
    """`gains` has the counts per unit from each time on, at 15 Hz."""
    from obspy import UTCDateTime
    from obspy.core.inventory import Channel, Inventory, Network, Response, Station

    factor = 1 / abs(signal.freqs_zpk(zeros, poles, 1, [30 * np.pi])[1][0])
    channels = [
        Channel(
            *("EHE", f"0{level}", 0, 0, 0, 0),
            start_date=UTCDateTime(start),
            end_date=end and UTCDateTime(end),
            response=Response.from_paz(
                *(list(zeros), list(poles), gains[start], 15.0, unit, "COUNTS", 15.0),
                normalization_factor=factor,
            ),
        )
        for level in range(len(NAMES))
        for start, end in zip(gains, [*list(gains)[1:], None], strict=True)
    ]
    return Inventory([Network("XX", [Station(station, 0, 0, 0, channels)])])


def saved_by(thing, kind, **options):
    stream = io.BytesIO()
    thing.write(stream, kind, **options)
    return stream.getvalue()


def waveforms(station, columns):
    import obspy

    header = {"network": "XX", "station": station, "channel": "EHE", "sampling_rate": RATE}
    header["starttime"] = obspy.UTCDateTime(START)
    return obspy.Stream(
        obspy.Trace(column.copy(), header | {"location": f"0{level}"})
        for level, column in enumerate(columns.T)
    )
