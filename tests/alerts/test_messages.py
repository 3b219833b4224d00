"""Text for people fits its service, whatever the names and the numbers."""

import random

import pytest

from storeywatch.alerts.messages import plain
from storeywatch.alerts.policy import Account, Building, Review
from storeywatch.domain.alert import Alert
from storeywatch.domain.receiver import Receiver

RECEIVER = Receiver(url="mailto://127.0.0.1", format="apprise")


def messages(rng, count, longest):
    def words():
        return "".join(rng.choices("ab ü塔🏢\n", k=rng.randrange(1, longest)))

    for number in range(count):
        id, severity = f"b{number:03}", "critical" if number < 0.8 * count else "warning"
        fields = {"kind": "damage", "summary": words(), "started": rng.uniform(-1e12, 2e9)}
        alert = Alert(id=id, structure=id, severity=severity, link=f"/#/{id}", **fields)
        building = Building(id, rng.choice([None, f"{id} {words()}"]), words(), {id: alert})
        yield from Review(Account(), RECEIVER, building, 0.0).owed()


@pytest.mark.parametrize("room", [140, 160, 1024, 1600, 32_768])
def test_every_text_fits_and_names_each_building_that_it_counts(room):
    rng = random.Random(room)
    for _ in range(20):
        left = list(messages(rng, rng.choice([1, 2, 5, 40]), rng.choice([5, 60, 2000])))
        while left:
            text = plain(left, "https://monitor.example.org", room)
            whole = f"{text.title}\r\n{text.body}"
            assert len(whole.encode()) <= room
            assert text.count >= 1
            assert all(each.alert.structure in whole for each in left[: text.count])
            del left[: text.count]


def test_a_short_sms_still_names_many_buildings():
    burst = list(messages(random.Random(0), 100, 2))
    assert plain(burst, "https://monitor.example.org", 160).count >= 8
