"""The alert rules, one a file."""

from importlib import import_module

from storeywatch.alerts.rule import Rule


def _rule(path: str) -> type[Rule]:
    module, _, name = path.partition(".")
    rule: type[Rule] = getattr(import_module(f"{__name__}.{module}"), name)
    return rule


RULES = (
    _rule("sensor.SensorRule"),
    _rule("scale.ScaleRule"),
    _rule("damage.DamageRule"),
    _rule("trend.TrendRule"),
    _rule("limit.LimitRule"),
    _rule("drift.DriftRule"),
    _rule("event.EventRule"),
    _rule("felt.FeltRule"),
    _rule("residual.ResidualRule"),
    _rule("clock.ClockRule"),
    _rule("silence.SilenceRule"),
    _rule("recorder.RecorderRule"),
    _rule("unassessed.UnassessedRule"),
    _rule("service.ServiceRule"),
)
"""They run in this order, so a rule sees the alerts of those above it."""
