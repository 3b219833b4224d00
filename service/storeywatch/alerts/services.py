"""E-mail, SMS, pagers and the other services that Apprise reaches.

Apprise is imported where it is used: it loads 150 plugins, which many installations never need.
"""

import logging
import re
import threading
from functools import lru_cache
from typing import Any

from storeywatch.alerts.causes import Reply, without_secrets
from storeywatch.alerts.messages import Text
from storeywatch.domain.receiver import Recipient

TIMEOUT_SECONDS = 20.0
"""For an attempt. Standard Webhooks asks for 15 to 30."""
PAGERS = ("NotifyPagerDuty", "NotifyOpsgenie", "NotifyJira")
_TWILIO_CHARACTERS = 1600
"""What Twilio takes, and joins again on the phone. Apprise states the 160 of one segment."""
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+|\+?\d{5,15}")
"""An e-mail address or a phone number. Any other target, such as a topic, may be a secret."""
_CAUSES = ("Socket Exception: ", "Response Details:")
"""How the plugins' debugging lines begin that say more than their warnings."""
_loading = threading.Lock()

# Its lines may quote the URL, so they go only to the result of the call.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False


def plugin_for(url: str, target: int | None = None) -> Any:
    """Apprise's plugin, for all of the URL's targets or for one; None if it has none."""
    with _loading:  # the first call loads the plugins, and another thread must not see half
        from apprise import Apprise

        plugin: Any = Apprise.instantiate(url)
    if plugin is None:
        return None
    plugin.overflow_mode, plugin.request_rate_per_sec = "split", 0
    plugin.retry, plugin.optional = 0, False  # the ledger must see each failure
    if type(plugin).__name__ == "NotifyTwilio":
        plugin.body_sms_maxlen = _TWILIO_CHARACTERS
    if type(plugin).__name__ == "NotifyEmail":  # a refused copy would fail the whole mail
        to = {address for _, address in plugin.targets}
        plugin.targets += [(False, copy) for copy in sorted((plugin.cc | plugin.bcc) - to)]
        plugin.cc, plugin.bcc = set(), set()
    if target is not None:
        plugin.targets = [plugin.targets[target]]
    return plugin


@lru_cache(maxsize=1024)
def recipients(url: str) -> tuple[Recipient, ...]:
    """Each address is sent to by itself, since Apprise gives one result for all."""
    if (plugin := plugin_for(url)) is None:
        return (Recipient.at(url, "an unknown service"),)
    service, targets = str(plugin.service_name), getattr(plugin, "targets", None)
    if type(plugin).__name__ in PAGERS:
        names = [each.get("name") or each.get("username") or "an id" for each in targets or ()]
        label = f"{service}: {', '.join(names)}" if names else service
        return (Recipient.at(plugin.url_id(), label, pager=True),)
    if not isinstance(targets, list) or len(targets) != len(plugin):
        return (Recipient.at(url, service),)
    found = {}
    for at, target in enumerate(targets):
        words = map(str, target if isinstance(target, tuple) else [target])
        address = next(filter(_ADDRESS.fullmatch, words), None)
        identity = f"{service} {plugin.host} {address}" if address else f"{url} {at}"
        label = address or (f"{service} {at + 1}" if len(targets) > 1 else service)
        found[identity] = Recipient.at(identity, label, target=at)
    return tuple(found.values())


def notify(plugin: Any, url: str, label: str, text: Text, kind: str) -> Reply:
    """`kind` is Apprise's type of notification."""
    from apprise import Apprise

    body = " ".join(text.body.split()) if plugin.body_max_line_count else text.body
    with Apprise(plugin).notify(
        body, text.title, kind, "text", timeout=TIMEOUT_SECONDS, log_level=logging.DEBUG
    ) as result:
        if result:
            return Reply(True, f"Accepted by {plugin.service_name}")
        lines = [
            entry.message.removeprefix(_CAUSES[0]).removeprefix(_CAUSES[1])
            for entry in result.logs()
            if entry.level in ("WARNING", "ERROR") or entry.message.startswith(_CAUSES)
        ]
        cause = " ".join(lines) or result.status.name.lower()
    return Reply(False, without_secrets(cause, url, label))
