"""What receivers hear when the changes of one alert key reach the notifier out of order."""

import json
from itertools import permutations

import pytest

from benchmarks.service.harness import SECRET
from storeywatch.alerts.incidents import resolved
from storeywatch.alerts.policy import Policy
from storeywatch.domain.alert import Alert
from storeywatch.domain.receiver import Health, Receiver, Route

RECEIVER = Receiver(url="http://127.0.0.1/hook", secret=SECRET)
ROUTE = Route.of("engineer", RECEIVER, b"", Health())
FIRST, SECOND = (
    Alert(id=id, structure="tower", kind="damage", severity="critical", summary=id, started=at)
    for at, id in enumerate(["first", "second"])
)
FIRST_OVER, SECOND_OVER = (resolved(alert, 5, 5, "recovered") for alert in (FIRST, SECOND))


def heard(history, changes, *present):
    stored, messages = {alert.id: alert for alert in present}, []
    for change in changes:
        policy = Policy(history, [ROUTE], [], now=10.0)
        policy.forward(change, 10.0, stored)
        policy.review([alert for alert in present if alert.state == "firing"], stored)
        messages += [(json.loads(sent.alert)["id"], sent.type) for _, sent in policy.deliveries]
    return messages


@pytest.mark.parametrize("changes", list(permutations([FIRST_OVER, SECOND, SECOND_OVER])))
def test_a_brief_alert_is_heard_though_it_passes_the_end_of_the_one_before(changes):
    history = {}
    assert heard(history, [FIRST], FIRST) == [("first", "alert.firing")]
    assert heard(history, changes, FIRST_OVER, SECOND_OVER) == [
        ("first", "alert.resolved"),
        ("second", "alert.firing"),
        ("second", "alert.resolved"),
    ]


@pytest.mark.parametrize("changes", list(permutations([FIRST, FIRST_OVER, SECOND])))
def test_the_last_message_is_the_present_state(changes):
    assert heard({}, changes, FIRST_OVER, SECOND)[-1] == ("second", "alert.firing")
