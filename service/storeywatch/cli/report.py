"""`storeywatch report`: the analysis of an earthquake, from a file."""

from pathlib import Path
from typing import Annotated

import typer

from storeywatch.cli.options import JsonOption, RateOption, RecordArgument, TimeUnitOption

app = typer.Typer()


@app.command()
def report(
    reference: Annotated[
        Path,
        typer.Argument(
            metavar="STRUCTURE_OR_BASELINE",
            help="A structure file gives drift and acceleration; a baseline adds stiffness.",
        ),
    ],
    path: RecordArgument,
    out: Annotated[
        Path | None, typer.Option("--out", envvar="STOREYWATCH_OUT", help="The HTML page to write.")
    ] = None,
    demands: Annotated[
        Path | None,
        typer.Option(envvar="STOREYWATCH_DEMANDS", help="A CSV file of demands, for pelicun."),
    ] = None,
    as_json: JsonOption = False,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
) -> None:
    """Find the strongest shaking in a record, and report what it did to the building."""
    from storeywatch.cli.files import check_not_input, read_reference, written_atomically
    from storeywatch.cli.progress import progress_bar
    from storeywatch.cli.tables import print_faults, say
    from storeywatch.events import analyse_record
    from storeywatch.events.demands import demand_table
    from storeywatch.events.sentences import headline
    from storeywatch.records import read_record
    from storeywatch.report import render_report

    for target in filter(None, (out, demands)):
        check_not_input(target, reference, path)
    structure, baseline = read_reference(reference)
    with progress_bar() as progress:
        progress("Reading the record", 0.0)
        record = read_record(path, structure, rate=rate, time_unit=time_unit)
        progress("Analysing the event", 0.1)
        event = analyse_record(structure, baseline, record)
        if out:
            progress("Drawing the report", 0.8)
            with written_atomically(out) as stream:
                stream.write(render_report(structure, event, record).encode(errors="replace"))
    if demands:
        with written_atomically(demands) as stream:
            stream.write(demand_table(event).encode())
    if as_json:
        typer.echo(event.model_dump_json())
        return
    title, *lines = headline(event)
    say(title, "bold")
    for line in lines:
        say(line)
    for sentence in event.evidence:
        say(f"- {sentence}")
    if event.peak_ground_acceleration is not None:
        say(f"Peak ground acceleration: {event.peak_ground_acceleration:.3g} m/s²")
    if event.peak_ground_velocity is not None:
        say(f"Peak ground velocity: {event.peak_ground_velocity:.3g} m/s")
    for direction, frequencies in event.frequencies.items():
        say(f"Modes seen in {direction}: {', '.join(f'{one:.3g}' for one in frequencies)} Hz")
    print_faults(event.sensor_faults)
    say(f"Wrote {out}" if out else "For the whole report, add --out FILE.html")
