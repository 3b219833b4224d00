"""`storeywatch commission`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from storeywatch.cli.files import check_not_input, written_atomically
from storeywatch.cli.options import JsonOption, RateOption, RecordsArgument, TimeUnitOption
from storeywatch.cli.progress import progress_bar
from storeywatch.cli.tables import print_faults, print_modes, print_table, say
from storeywatch.domain.results import storey_label

if TYPE_CHECKING:
    from storeywatch.commissioning.summary import BaselineSummary, DirectionSummary

app = typer.Typer()

StructureArgument = Annotated[Path, typer.Argument(metavar="STRUCTURE", help="YAML or JSON.")]
OutOption = Annotated[
    Path, typer.Option(envvar="STOREYWATCH_OUT", metavar="BASELINE", help="The file to write.")
]

_READING = 0.05
"""The share of the work that reading takes."""
_SOURCES = {
    "design": "from the structure's masses and stiffnesses",
    "measured_input": "learnt from the response to the ground's motion",
    "output_only": "learnt from the floors' motion alone",
}


@app.command()
def commission(
    structure_file: StructureArgument,
    records: RecordsArgument,
    out: OutOption,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a structure's healthy state from its records."""
    from storeywatch.commissioning.commission import commission as learn
    from storeywatch.commissioning.summary import summarise
    from storeywatch.domain.progress import portion
    from storeywatch.records import read_record, read_structure

    structure = read_structure(structure_file)
    check_not_input(out, structure_file, *records)
    with written_atomically(out) as stream, progress_bar() as progress:
        healthy = []
        for done, path in enumerate(records):
            progress("Reading records", _READING * done / len(records))
            healthy.append(read_record(path, structure, rate=rate, time_unit=time_unit))
        baseline = learn(structure, healthy, portion(progress, _READING, 1.0))
        stream.write(baseline.to_bytes())
    summary = summarise(baseline)
    if as_json:
        print(summary.model_dump_json())
    else:
        _print_summary(summary)
        say(f"Wrote baseline {summary.id} to {out}")


def _print_summary(summary: "BaselineSummary") -> None:
    print_modes(summary.modes)
    for direction, healthy in summary.directions.items():
        _print_direction(direction, healthy)
    if not summary.directions:
        say("No physical prior and no modes, so this baseline shows no change.", "bold yellow")
    _print_smallest_losses(summary)
    say(f"Channels with a CSNN: {', '.join(summary.predicted) or 'none'}")
    print_faults(summary.sensor_faults)
    for note in summary.notes:
        say(f"Note: {note}")
    for warning in summary.warnings:
        say(f"Warning: {warning}", "bold yellow")


def _print_direction(direction: str, healthy: "DirectionSummary") -> None:
    say(f"Direction {direction}: {_SOURCES.get(healthy.source, healthy.source)}", "bold")
    say(f"Frequencies: {', '.join(f'{hertz:.2f}' for hertz in healthy.frequencies)} Hz")
    if healthy.explained is not None:
        say(f"The prior explains {healthy.explained:.1%} of the healthy response.")
    if healthy.temperature_slope is not None:
        say(f"Each °C of warming adds {healthy.temperature_slope:.2%} to the index.")
    runs = zip(healthy.resolvable, healthy.index_error, strict=True)
    print_table(
        "",
        ["Storeys told apart", "Baseline's error in the index, 95%"],
        ([storey_label(storeys), f"±{error:.1%}"] for storeys, error in runs),
    )
    say()


def _print_smallest_losses(summary: "BaselineSummary") -> None:
    rows: dict[int, dict[str, str]] = {}
    for one in summary.smallest_losses:
        shown = "none" if one.loss is None else f"{one.loss:.0%}"
        rows.setdefault(one.storey, {})[one.direction] = shown
    if rows:
        directions = sorted({direction for row in rows.values() for direction in row})
        print_table(
            "The smallest loss in one storey that these sensors would show",
            ["Storey", *directions],
            ([str(at), *(rows[at].get(d, "none") for d in directions)] for at in sorted(rows)),
        )
        say()
    if summary.next_sensor:
        say(summary.next_sensor.detail)
