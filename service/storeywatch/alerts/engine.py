"""Runs every rule of one structure."""

from collections.abc import Iterator
from typing import Any

import msgspec

from storeywatch.alerts.rule import Rule, Site
from storeywatch.alerts.rules import RULES

KINDS = {rule.kind: rule for rule in reversed(RULES)}
"""Each kind of alert, with the first rule that raises it."""


class Rules:
    def __init__(self, site: Site, memories: dict[str, Any]) -> None:
        """`memories` holds each rule's memory by its name, and is kept up to date."""
        self._rules = []
        for rule in RULES:
            memories[rule.name] = msgspec.convert(memories.get(rule.name, {}), rule.Memory)
            self._rules.append(rule(site, memories[rule.name]))

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)
