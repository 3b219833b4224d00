from unittest import mock

from storeywatch.store import alerts
from storeywatch.store.buildings import read_urgencies


def test_a_building_that_is_deleted_while_the_fleet_is_ranked_comes_last(db):
    with mock.patch.object(alerts, "with_firing", return_value=["deleted"]):
        assert read_urgencies(db, ["deleted"]) == {"deleted": 0.0}
