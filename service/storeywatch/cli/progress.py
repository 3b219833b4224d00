"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from storeywatch.domain.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that vanishes when the work ends, and is never drawn into a pipe or a log."""
    console = Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # Otherwise results printed meanwhile would follow the bar to standard error.
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)
