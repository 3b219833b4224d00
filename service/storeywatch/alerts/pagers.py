"""Keeps one incident open at a pager for each building that has firing alerts.

A pager wakes nobody for an event that joins an open incident. So news that must be heard opens a
new incident, and the old one is resolved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any
from urllib.parse import quote

from storeywatch.alerts import messages, services
from storeywatch.alerts.causes import Reply, without_secrets
from storeywatch.alerts.policy import Message, PagerIncident, is_notice
from storeywatch.domain.alert import Alert, Severity

_ONE_EARTHQUAKE = 600.0
"""s within which the analyses of one earthquake come. After that, someone may have acknowledged
the incident at the pager, which we cannot see."""
_KINDS = {"critical": "failure", "warning": "warning", "info": "info"}
"""Apprise's types, from which PagerDuty gets its severity."""
_PRIORITIES = {"critical": 1, "warning": 3, "info": 5}
"""Opsgenie's, unless the URL sets one."""


@dataclass(frozen=True)
class Pager:
    name: str
    """The receiver's, so that two receivers with one key keep separate incidents."""
    url: str
    public_url: str

    def send(self, owed: Sequence[Message]) -> Reply:
        """A notice, or all that is owed about one building. Each call may safely be repeated."""
        reply = Reply(True, "The building's incident stays as it is")
        if is_notice(owed[0].alert):
            return self._trigger(owed[0].id, owed[0].alert.severity, owed)
        for reply in self._steps(owed):
            if not reply.delivered:
                break
        return reply

    def _steps(self, owed: Sequence[Message]) -> Iterator[Reply]:
        """The incident is changed before each call, which may arrive even if it seems to fail."""
        review = owed[0].review
        incident, latest = review.account.incident, {m.alert.id: m for m in owed}
        standing = [
            alert
            for alert in review.building.firing
            if review.receiver.wants(alert) and alert.id in {*review.account.told, *latest}
        ]
        severity = _worst(standing or [message.alert for message in owed])
        worst = [alert for alert in standing if alert.severity == severity]
        raised = [m for m in owed if m.type in ("alert.firing", "alert.reminder")]
        said = [latest[id] for id in {message.alert.id: None for message in raised}]
        said += [
            replace(owed[0], type="alert.firing", alert=alert, is_first=True, unanswered=None)
            for alert in standing
            if not alert.silenced_until and all(alert.id != m.alert.id for m in said)
        ]
        said.sort(key=lambda message: message.alert not in worst)
        fresh = any(
            m.type == "alert.firing" and m.alert in worst and not m.alert.acknowledged for m in owed
        )
        overdue = incident.opened is not None and review.now > incident.opened + _ONE_EARTHQUAKE
        unheard = fresh and (incident.acknowledged or overdue)
        if incident.severity and said and worst and (unheard or severity != incident.severity):
            _retire(incident)
        if said and (raised or incident.opened is None):
            incident.severity = incident.severity or severity
            yield self._trigger(self._key(owed, incident.number), incident.severity, said)
            incident.opened = incident.opened or review.now
        if not standing:
            if incident.severity or not incident.closing:
                _retire(incident)
        elif incident.severity and not incident.acknowledged and all(a.acknowledged for a in worst):
            yield self._act("acknowledge", self._key(owed, incident.number))
            incident.acknowledged = True
        while incident.closing:
            yield self._act("resolve", self._key(owed, incident.closing[0]))
            del incident.closing[0]

    def _key(self, owed: Sequence[Message], number: int) -> str:
        return f"storeywatch.{self.name}.{owed[0].alert.structure}.{number}"

    def _trigger(self, key: str, severity: Severity, said: Sequence[Message]) -> Reply:
        plugin = services.plugin_for(self.url)
        if _is_pagerduty(plugin):
            plugin.action, plugin.dedup = "trigger", key
            plugin.click = plugin.click or messages.link(said[0], self.public_url)
        else:
            # One request names all responders: a second with this alias would count as a repeat.
            plugin.action, plugin.alias, plugin.batch_size = "new", key, plugin.default_batch_size
            plugin.priority = plugin.priority if "priority=" in self.url else _PRIORITIES[severity]
        plugin.overflow_mode = "truncate"
        text = messages.plain(said, self.public_url, plugin.body_maxlen)
        return services.notify(plugin, self.url, "", text, _KINDS[severity])

    def _act(self, action: str, key: str) -> Reply:
        """Apprise cannot acknowledge at PagerDuty, nor name an Opsgenie alert by its alias.

        So these calls go to its plugin's address through its own library, which finds the same
        proxy and certificates.
        """
        import requests

        plugin = services.plugin_for(self.url)
        service = type(plugin).__name__.removeprefix("Notify").upper()
        address = getattr(import_module(plugin.__module__), f"{service}_API_LOOKUP")
        url, headers, body = address[plugin.region_name], {}, {"source": "storeywatch"}
        if _is_pagerduty(plugin):
            body = {"routing_key": plugin.integration_key, "event_action": action, "dedup_key": key}
        else:
            verb = "close" if action == "resolve" else action
            url += f"/{quote(key)}/{verb}?identifierType=alias"
            headers = {"Authorization": f"GenieKey {plugin.apikey}"}
        try:
            got = requests.post(
                url,
                json=body,
                headers=headers,
                timeout=plugin.request_timeout,
                verify=plugin.verify_certificate,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            return Reply(False, without_secrets(str(error), self.url))
        if got.status_code // 100 == 2:
            return Reply(True, f"Accepted by {plugin.service_name}")
        return Reply(False, without_secrets(f"HTTP {got.status_code} {got.text}", self.url))


def _is_pagerduty(plugin: Any) -> bool:
    """Otherwise it is Opsgenie, or Jira Service Management, which has the same API."""
    return type(plugin).__name__ == "NotifyPagerDuty"


def _worst(alerts: Sequence[Alert]) -> Severity:
    return "critical" if any(alert.severity == "critical" for alert in alerts) else "warning"


def _retire(incident: PagerIncident) -> None:
    incident.closing.append(incident.number)
    incident.number += 1
    incident.severity, incident.opened, incident.acknowledged = None, None, False
