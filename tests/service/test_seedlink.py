"""SeedLink, through the real client library."""

import io

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import wait_for
from storeywatch.domain.epoch import Epoch
from storeywatch.records.streams import disagreements
from storeywatch.store.database import Database
from storeywatch.store.seedlink import read_positions
from tests.service.seedlink_server import SeedLinkServer
from tests.service.test_folder import beside, store_url

START = 1_562_383_163.0
COUNTS_PER_SI = 213_945
"""Of CI.CLC..HNE, in data/agencies/CI.CLC.xml."""


def packets(code, counts):
    """A second of 100 Hz in each, as ObsPy writes them."""
    import obspy

    network, station, location, channel = code.split(".")
    header = {"network": network, "station": station, "location": location, "channel": channel}
    for second, values in enumerate(counts.reshape(-1, 100)):
        stamp = {"starttime": obspy.UTCDateTime(START + second), "sampling_rate": 100}
        record = io.BytesIO()
        obspy.Trace(values, header | stamp).write(record, "MSEED", reclen=512, encoding="STEIM2")
        yield f"{network}_{station}", channel, record.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("version", [3, 4])
def test_a_dropped_connection_and_a_restart_lose_and_repeat_nothing(service, data, version):
    id, roof = f"seedlink{version}", f"XX.ROOF{version}.10.HN1"
    placed = {"direction": "x", "unit": "cm/s2"}
    channels = [
        {"name": "ground", "level": 0, "source": "CI.CLC.--.HNE", **placed},
        {"name": roof, "level": 1, "scale": 1e-4, **placed},
        {"name": "XX.GONE..HNE", "level": 1, **placed},
    ]
    service.add(shear_structure(1, id, channels=channels))
    xml = (data / "agencies/CI.CLC.xml").read_bytes()
    assert service.http.put(f"/v1/structures/{id}/stationxml", content=xml).status_code == 200
    counts = np.random.default_rng(version).integers(-999, 999, (3, 3000), dtype=np.int32)
    streams = [
        list(packets(*each))
        for each in zip(["CI.CLC..HNE", roof, "CI.CLC.2C.HNE"], counts, strict=True)
    ]
    ground, top, stray = streams
    stations = ["CI_CLC", f"XX_ROOF{version}"]
    db = Database(store_url(service))

    def feed(first, last):
        server.add(
            p for second in range(first, last) for p in (stray[second], ground[second], top[second])
        )

    def all_is_stored():
        found = read_positions(db, server.url.partition("//")[2], stations)
        return all(s in found and found[s].sequence == server.rings[s][-1][0] for s in stations)

    # The roof's number wraps, in version 3, just where the restart resumes.
    with SeedLinkServer(version, first_sequence=0x1000000 - 20) as server:
        server.rings.update({station: [] for station in stations})
        with beside(service, "--roles", "seedlink", "--seedlink-url", server.url) as feeder:
            wait_for(lambda: server.streaming)
            feed(0, 5)
            wait_for(all_is_stored)
            server.drop_after = len(server.sent) + 7
            feed(5, 20)
            wait_for(all_is_stored)
            assert server.drop_after is None
            feeder.kill()
            server.streaming += 1  # ends the dead session before it writes to nobody
            feed(20, 30)
            feeder.start(wait=False)
            wait_for(all_is_stored)

    assert len(server.sent) == len(set(server.sent)) == 90
    for name, sent, size in (("ground", counts[0], 1 / COUNTS_PER_SI), (roof, counts[1], 1e-6)):
        time, measured, _ = service.series(id, name, start=START, end=START + 60)
        np.testing.assert_allclose(time, START + np.arange(3000) / 100, rtol=0, atol=1e-6)
        np.testing.assert_allclose(measured, sent * size, rtol=1e-5)


def test_a_sensor_that_points_the_wrong_way_is_named():
    azimuths = {"HN1": 351, "HN2": 261, "HN3": 171, "HN4": 171, "HN5": 339}
    fields = {"HN2": {"direction": "y"}, "HN3": {"scale": -1}, "HN5": {"angle": 12}}
    channels = [
        {"name": f"XX.A..{code}", "level": 1, "direction": "x", "unit": "g"} | fields.get(code, {})
        for code in azimuths
    ]
    epochs = [Epoch(code=f"XX.A..{code}", azimuth=angle) for code, angle in azimuths.items()]
    [note] = disagreements(shear_structure(1, channels=channels), epochs)
    assert note.startswith("channel 'XX.A..HN4' points 180°")
