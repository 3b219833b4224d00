"""`storeywatch inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from storeywatch.cli.files import written_atomically
from storeywatch.cli.options import JsonOption, RateOption, RecordArgument, TimeUnitOption
from storeywatch.cli.tables import print_table, say
from storeywatch.domain.errors import BadInputError

if TYPE_CHECKING:
    from storeywatch.records.survey import Survey, TraceSummary

app = typer.Typer()

DraftOption = Annotated[
    Path | None,
    typer.Option(
        "--draft",
        envvar="STOREYWATCH_DRAFT",
        metavar="STRUCTURE",
        help="Also write a new structure file for this record, with its guesses marked.",
    ),
]


@app.command()
def inspect(
    record: RecordArgument,
    draft: DraftOption = None,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a record's channels, rates, units, gaps and peaks."""
    from storeywatch.records.draft import draft_structure
    from storeywatch.records.survey import stationxml_traces, survey_record

    if draft and draft.is_file():
        raise BadInputError(f"{draft} exists already, and a draft never replaces a file")
    if draft and (sketched := stationxml_traces(record)):
        with written_atomically(draft) as stream:
            stream.write(draft_structure(record, sketched, rate).encode())
        say(f"Wrote {draft}. Correct the lines marked CHECK before you use it.")
        return
    contents = survey_record(record, rate, time_unit)
    if draft:
        with written_atomically(draft) as stream:
            stream.write(draft_structure(record, contents.traces, rate).encode())
    if as_json:
        print(contents.survey.model_dump_json())
        return
    _print_survey(contents.survey)
    if draft:
        say(f"Wrote {draft}. Correct the lines marked CHECK before you use it.")


def _print_survey(survey: "Survey") -> None:
    from storeywatch.records.checks import clock_time

    channels = survey.channels
    columns = {
        "Channel": [c.name for c in channels],
        "Unit": [c.unit or "not stated" for c in channels],
        "Rate, Hz": [f"{c.rate:g}" if c.rate else "" for c in channels],
        "Samples": [str(c.samples) for c in channels],
        "Peak": [f"{c.peak:.6g}" for c in channels],
        "Gaps": [_gaps(c) for c in channels],
        "Start": ["" if c.start is None else clock_time(c.start) for c in channels],
        "Azimuth": ["" if c.azimuth is None else f"{c.azimuth:g}" for c in channels],
        "File": [c.file for c in channels],
        "Description": [c.description for c in channels],
    }
    # What all channels share is said once, which keeps the table narrow.
    shared = {key: columns[key][0] for key in ("File", "Start") if len(set(columns[key])) == 1}
    if all(Path(c.file).stem.startswith(c.name) for c in channels):
        shared["File"] = ""
    shown = {key: cells for key, cells in columns.items() if any(cells) and key not in shared}
    title = survey.record + (f", from {shared['Start']}" if shared.get("Start") else "")
    print_table(title, list(shown), zip(*shown.values(), strict=True))
    for note in survey.notes:
        say(f"Note: {note}")


def _gaps(channel: "TraceSummary") -> str:
    if not channel.gaps:
        return "none"
    longest = max(gap.end - gap.start for gap in channel.gaps)
    return f"{len(channel.gaps)}, up to {longest:.4g} s"
