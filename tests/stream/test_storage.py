from unittest import mock

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.errors import StoreFaultError
from storeywatch.domain.frames import Frame, join_series
from storeywatch.domain.record import NO_SAMPLES
from storeywatch.ingest.buffer import Buffer
from storeywatch.store import structures
from storeywatch.store.embedded import allowed_memory
from storeywatch.store.ingest import Intake, Receipt
from storeywatch.store.keys import structure_keys
from storeywatch.store.packing import pack_residuals, pack_samples, unpack
from tests.stream.rig import calm

KINDS = {
    "decimals": (lambda values: values.round(9), 3.5),
    "single precision": (lambda values: values.astype("f4").astype("f8"), 3.8),
    "scaled counts": (lambda values: np.rint(values / 3.7e-6) * 3.7e-6, 1.9),
    "double precision": (lambda values: values, 8.1),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_block_keeps_every_bit(kind):
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(1, 4), rng.choice([1, 2, 7, 300])
        values = KINDS[kind][0](rng.standard_normal(shape) * 10.0 ** rng.integers(-25, 25))
        odd = rng.random(shape) < rng.choice([0, 0.1])
        values[odd] = rng.choice([np.nan, -0.0, 5e-324, -1e30], odd.sum())
        time = rng.uniform(-2e9, 2e9) + rng.uniform(1e-5, 0.02, shape[1]).cumsum()
        frame = Frame(time, ("a", 'é"/ b', "c")[: shape[0]], values)
        back = unpack(pack_samples(frame))
        assert back.names == frame.names
        assert (back.time.tobytes(), back.values.tobytes()) == (time.tobytes(), values.tobytes())
        np.testing.assert_array_equal(unpack(pack_residuals(frame)).values, values.astype("f4"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_block_takes_little_more_than_the_digits_that_were_sent(kind):
    written, most = KINDS[kind]
    values = written(3e-3 * np.random.default_rng(1).standard_normal((12, 200)))
    frame = Frame(1.7e9 + np.arange(200) / 200, tuple("abcdefghijkl"), values)
    assert len(pack_samples(frame)) <= most * values.size


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2**27}),
        (
            "0::/a.slice/b.service",
            {"a.slice/b.service/memory.max": "max", "a.slice/memory.max": 2**27},
        ),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**27}),
    ],
)
def test_the_embedded_store_sees_a_containers_limit(tmp_path, membership, files):
    assert allowed_memory(tmp_path) > 2**27
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert allowed_memory(tmp_path) == 2**27


@pytest.mark.parametrize("seed", range(5))
def test_the_buffer_holds_what_a_plain_join_does_and_never_alters_what_it_gave(seed):
    rng, buffer = np.random.default_rng(seed), Buffer(-np.inf, None)
    plain, given, newest, pruned = dict.fromkeys("abc", NO_SAMPLES), [], 0, -np.inf
    for _ in range(200):
        first = newest - rng.integers(0, 500) * (rng.random() < 0.2)
        rows = np.arange(first, first + rng.integers(1, 400))
        names = tuple(rng.choice(["abc"] * 9 + ["a", "bc", "cab"]))
        frame = Frame(rows / 100, names, rng.random((len(names), len(rows))))
        buffer.add(frame)
        newest = max(newest, rows[-1] + 1)
        plain |= {name: join_series([plain[name], new]) for name, new in frame.series()}
        if rng.random() < 0.5:
            pruned = max(pruned, newest / 100 - rng.uniform(-1, 10))
            buffer.prune(pruned)
            plain = {name: series.between(pruned, np.inf) for name, series in plain.items()}
        for name, series in plain.items():
            track = buffer.tracks.get(name)
            given.append((track.between().channel(name) if track else NO_SAMPLES, series))
    for held, plain in given:
        assert np.array_equal([held.time, held.values], [plain.time, plain.values])


def test_a_batch_is_one_script_in_which_a_damaged_structure_fails_alone(db):
    ids, intake = [f"building-{number}" for number in range(20)], Intake(db)
    first, second = calm(0, 2)
    for id in ids:
        structures.put_structure(db, shear_structure(id=id))
    intake.store([(id, first.to_binary()) for id in ids])
    db.one("SET", structure_keys(ids[3])("marks"), "not a hash")
    with mock.patch.object(db, "attempt", wraps=db.attempt) as attempt:
        outcomes = intake.store([(id, second.to_binary()) for id in ids])
    assert [len(call.args[0]) for call in attempt.call_args_list] == [1]
    assert isinstance(failed := outcomes.pop(3), StoreFaultError)
    assert "WRONGTYPE" in str(failed)
    assert outcomes == [Receipt(second.count, 0)] * 19
