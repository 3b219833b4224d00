import json
import struct
import tracemalloc

import numpy as np
import pytest
from pydantic import ValidationError

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.frames import Frame, read_frame
from storeywatch.domain.structure import Structure

NOW = 1.7e9


def random_frame(rng):
    names, rows = ("a", 'é"/ b')[: rng.integers(3)], rng.integers(6)
    values = rng.standard_normal((len(names), rows)) * 10.0 ** rng.integers(-20, 20)
    values[rng.random(values.shape) < 0.2] = np.nan
    return Frame(NOW - rng.uniform(0, 100, rows), names, values)


@pytest.mark.parametrize("encode", [Frame.to_json, Frame.to_binary])
def test_both_forms_carry_every_bit(encode):
    rng = np.random.default_rng(0)
    for _ in range(200):
        frame = random_frame(rng)
        back = read_frame(encode(frame), frame.names, NOW)
        assert back.names == frame.names
        np.testing.assert_array_equal(back.time, frame.time, strict=True)
        np.testing.assert_array_equal(back.values, frame.values, strict=True)


@pytest.mark.parametrize("encode", [Frame.to_json, Frame.to_binary])
def test_a_mangled_frame_is_refused_or_sound(encode):
    rng = np.random.default_rng(1)
    refused = 0
    for _ in range(3000):
        frame = random_frame(rng)
        data = bytearray(encode(frame))
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            back = read_frame(bytes(data[: len(data) - rng.choice([0, 0, 3])]), frame.names, NOW)
        except BadInputError:
            refused += 1
        else:
            assert np.isfinite(back.time).all()
            assert not np.isinf(back.values).any()
    assert refused > 1000


def test_the_documented_binary_layout_is_read():
    header = json.dumps({"channels": ["a", "b"], "rows": 2, "start": NOW, "rate": 4}).encode()
    data = b"SWF1" + struct.pack("<I", len(header)) + header + struct.pack("<4f", 1, 2, 3, 4)
    frame = read_frame(data, ["a", "b"], NOW)
    assert (frame.time.tolist(), frame.values.tolist()) == ([NOW, NOW + 0.25], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "body",
    [
        lambda: b'{"start": 1, "rate": 1, "channels": {"a": [' + b"0," * 4_000_000 + b"0]}}",
        lambda: b'{"channels": {}, "time": [' + b"0," * 4_000_000 + b"0]}",
        lambda: b'{"channels": {%s}}' % b",".join(b'"%d":[]' % n for n in range(200_000)),
        lambda: Frame(np.empty(0), ("a",) * 10**6, np.empty((10**6, 0))).to_binary(),
    ],
    ids=["values", "times", "channels", "binary channels"],
)
def test_a_frame_past_a_limit_is_refused_before_it_is_built(body):
    data = body()
    tracemalloc.start()
    with pytest.raises(TooLargeError):
        read_frame(data, ["a"], NOW)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(data)


@pytest.mark.parametrize(
    "fields",
    [
        {"channels": [{}] * 200_000},
        {"channels": [{"changes": [{}] * 1000}] * 300},
        {"storeys": [{"stiffness": dict.fromkeys(map(str, range(500)), 0)}] * 200},
        dict.fromkeys(map(str, range(100_000)), 0),
    ],
)
def test_an_oversized_structure_is_refused_without_an_error_for_each_item(fields):
    with pytest.raises(ValidationError) as refusal:
        Structure.model_validate(fields)
    assert refusal.value.error_count() < 3000
