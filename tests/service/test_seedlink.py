"""SeedLink, through the real client library."""

import io
from contextlib import contextmanager

import numpy as np
import pytest
from anyio.from_thread import start_blocking_portal

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import wait_for
from storeywatch.domain.epoch import Epoch
from storeywatch.records.streams import disagreements
from storeywatch.store.database import Database
from storeywatch.store.seedlink import read_positions
from storeywatch.workers.seedlink import SeedLinkWorker
from tests.service.seedlink_server import SeedLinkServer
from tests.service.test_folder import beside, store_url

START = 1_562_383_163.0
COUNTS_PER_SI = 213_945
"""Of CI.CLC..HNE, in data/agencies/CI.CLC.xml."""


def packets(code, counts, rate=100):
    """100 samples in each, as ObsPy writes them."""
    import obspy

    network, station, location, channel = code.split(".")
    header = {"network": network, "station": station, "location": location, "channel": channel}
    for second, values in enumerate(counts.reshape(-1, 100)):
        stamp = {"starttime": obspy.UTCDateTime(START + 100 * second / rate), "sampling_rate": rate}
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


@contextmanager
def following(service, server):
    """The role in this process, where its time limits can be shortened."""
    worker = SeedLinkWorker(Database(store_url(service)), [server.url])
    with pytest.MonkeyPatch.context() as patch, start_blocking_portal() as portal:
        patch.setattr("storeywatch.workers.seedlink_link.TIMEOUT", 1.0)
        patch.setattr("storeywatch.workers.seedlink_link.PATIENCE", 1.0)
        running = portal.start_task_soon(worker.run)
        try:
            wait_for(lambda: server.streaming)
            yield
        finally:
            running.cancel()


class Site:
    """A building with one stream of counts, and its server."""

    def __init__(self, service, server, id):
        self.service, self.server, self.id = service, server, id
        self.counts = np.random.default_rng(0).integers(-999, 999, 3000, dtype=np.int32)

    def add(self, station, rate=100, others=(), **keys):
        channel = {"level": 0, "direction": "x", "unit": "m/s2", **keys}
        codes = [f"{each}..HNE" for each in (station, *others)]
        channels = [channel | {"name": code} for code in codes]
        self.service.add(shear_structure(1, self.id, channels=channels))
        self.server.rings.update({code[:-5].replace(".", "_"): [] for code in codes})
        self.code = codes[0]
        return list(packets(self.code, self.counts, rate))

    def stored(self, count):
        def values():
            found = self.service.series(self.id, self.code, start=START, end=START + 600)[1]
            return list(found) if len(found) >= count else None

        return np.array(wait_for(values))


@pytest.fixture(params=[3, 4])
def site(request, service):
    id = f"link{request.param}-{request.node.originalname[5:50]}".replace("_", "-")
    with SeedLinkServer(request.param, first_sequence=500) as server:
        yield Site(service, server, id)
    service.http.delete(f"/v1/structures/{id}")


@pytest.mark.parametrize(("numbered_from", "live"), [(9000, True), (9000, False), (490, False)])
def test_what_a_server_still_holds_is_fetched_when_its_numbers_have_changed(
    site, numbered_from, live
):
    """After an outage longer than its ring, or a restart that reuses the numbers."""
    stream = site.add("XX.RING", scale=1e-6)
    with following(site.service, site.server):
        site.server.add(stream[:5])
        site.stored(500)
        site.server.restart(numbered_from, stream[8 : 29 if live else 30])
        if live:
            wait_for(lambda: site.server.streaming > 2)
            site.server.add(stream[29:])
        np.testing.assert_allclose(site.stored(2700), 1e-6 * np.delete(site.counts, np.s_[500:800]))


def test_a_link_that_dies_inside_a_packet_is_opened_again(site):
    stream = site.add("XX.DEAD", scale=1e-6)
    with following(site.service, site.server):
        site.server.drop_after, site.server.stalls = 7, True
        site.server.add(stream)
        np.testing.assert_allclose(site.stored(3000), 1e-6 * site.counts)


def test_sixty_stations_may_take_longer_than_any_one_reply_may(site):
    stream = site.add("XX.MANY", others=[f"XX.S{n}" for n in range(59)], scale=1e-6)
    site.server.delay = 0.01
    with following(site.service, site.server):
        site.server.add(stream[:1])
        assert len(site.stored(100)) == 100


def test_counts_that_came_before_their_stationxml_are_fetched_again(site, data):
    stream, path = site.add("CI.CLC"), f"/v1/structures/{site.id}/stationxml"
    db, server = Database(store_url(site.service)), site.server.url.partition("//")[2]
    with following(site.service, site.server):
        site.server.add(stream)
        wait_for(
            lambda: (at := read_positions(db, server, ["CI_CLC"])) and at["CI_CLC"].end > START + 29
        )
        site.service.http.put(path, content=(data / "agencies/CI.CLC.xml").read_bytes())
        np.testing.assert_allclose(site.stored(3000), site.counts / COUNTS_PER_SI, rtol=1e-5)


def test_lateness_rises_to_suit_the_packets(site):
    stream = site.add("XX.SLOW", rate=10, scale=1e-6)
    with following(site.service, site.server):
        site.server.add(stream[:2])
        site.stored(200)
    assert site.service.get(site.id)["monitor"]["lateness"] == 15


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
