"""`storeywatch trend`."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from storeywatch.cli.options import JsonOption
from storeywatch.cli.tables import say
from storeywatch.domain.errors import BadInputError

app = typer.Typer()


@app.command()
def trend(
    history: Annotated[
        Path,
        typer.Argument(help="A table of times, a column in Hz for each mode, and any weather."),
    ],
    learn_until: Annotated[
        str | None,
        typer.Option(
            envvar="STOREYWATCH_LEARN_UNTIL",
            help="A date or Unix time until which it was healthy; by default, two weeks.",
        ),
    ] = None,
    mode: Annotated[
        list[str] | None,
        typer.Option(
            envvar="STOREYWATCH_MODE", help="A column in Hz, if its heading does not say so."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the steps and drifts in months of frequencies that the seasons do not explain."""
    from storeywatch.history.trend import first_judged, judge
    from storeywatch.records.history_table import read_history

    until = None if learn_until is None else _time(learn_until)
    table, weather = read_history(history, modes=mode or ())
    if not table.modes:
        raise BadInputError(f"{history} has no column in Hz: head one 'f1 (Hz)', or give --mode")
    until = first_judged(table) if until is None else until
    found, _ = judge(table, weather, until)
    if until is None or found.learnt_until is None:
        raise BadInputError(
            f"too little to learn from: that takes twelve readings, six hours apart, over a week. "
            f"{history} runs from {_day(table.time[0])} to {_day(table.time[-1])}"
        )
    if until > table.time[-1]:
        raise BadInputError(f"nothing is left to judge: {history} ends on {_day(table.time[-1])}")
    if as_json:
        print(found.model_dump_json(indent=1))
        return
    span = f"from {_day(until)} to {_day(table.time[-1])}"
    helped = ", ".join(found.weather) or "no weather"
    say(f"Judged {', '.join(found.modes)} {span}, with {helped}.")
    for change in found.changes:
        say(f"{change.kind.capitalize()}, found on {_day(change.found)}: {change.sentence}.", "red")
    if not found.changes:
        say("No step or drift was found.")
    for note in found.notes:
        say(f"Note: {note}.")


def _time(text: str) -> float:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text if "-" in text else "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        if 0 < float(text) < 1e11:
            return float(text)
    raise BadInputError(f"--learn-until takes a date such as 2027-07-06, not {text!r}")


def _day(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"
