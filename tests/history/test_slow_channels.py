import pytest
from pydantic import ValidationError

from storeywatch.domain.structure import Channel, Structure

ROOF = {"name": "roof", "level": 1, "direction": "x", "unit": "g"}


def building(*channels, **keys):
    fields = {"id": "a", "storeys": [{"height": 3}], "channels": list(channels), **keys}
    return Structure.model_validate(fields)


@pytest.mark.parametrize(
    ("quantity", "unit"),
    [("tilt", "mrad"), ("strain", "µε"), ("crack", "mm"), ("humidity", "%RH"), ("wind", "m/s")],
)
def test_a_slow_channel_needs_no_place_and_survives_a_round_trip(quantity, unit):
    made = building(ROOF, {"name": "s", "quantity": quantity, "unit": unit, "limit": [None, 3]})
    read = Structure.model_validate_json(made.model_dump_json())
    assert read == made
    assert [channel.quantity for channel in read.slow_channels] == [quantity]
    assert not read.thermometers
    assert read.difference_from(building(ROOF)) is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"quantity": "tilt", "unit": "mm"}, "one of rad, mrad"),
        ({"unit": "mm", "limit": [0, 1]}, "give it a slow `quantity`"),
        ({"unit": "mrad", "limit": [3, -3]}, "least, greatest"),
        ({"unit": "degC", "response": {"corner": 1}}, "has no `response`"),
    ],
)
def test_keys_that_do_not_suit_the_quantity_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Channel.model_validate({"name": "s", **keys})


def test_unused_optional_keys_stay_out_of_the_text_that_gives_a_baseline_its_id():
    fields = building(ROOF).model_dump()
    assert "timezone" not in fields
    assert not {"quantity", "stated", "limit", "response"} & set(fields["channels"][0])


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "Europe", ""])
def test_an_unknown_time_zone_is_refused(zone):
    with pytest.raises(ValidationError, match="IANA"):
        building(ROOF, timezone=zone)
