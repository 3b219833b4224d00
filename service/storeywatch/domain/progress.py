"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done, and the share of the work that is finished, 0 to 1."""


def unreported(stage: str, done: float) -> None:
    """The `Progress` of a caller that does not watch."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of a step that takes the whole from `start` to `end`."""
    return lambda stage, done: progress(stage, start + (end - start) * done)
