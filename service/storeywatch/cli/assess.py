"""`storeywatch assess`."""

from pathlib import Path
from typing import Annotated

import typer

from storeywatch.cli.files import read_reference
from storeywatch.cli.options import JsonOption, RateOption, RecordsArgument, TimeUnitOption
from storeywatch.cli.progress import progress_bar
from storeywatch.cli.tables import print_curve, print_faults, print_modes, print_table, say
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.progress import portion
from storeywatch.domain.results import Assessment, StoreyIndex, StoreyState, storey_label

app = typer.Typer()

BaselineArgument = Annotated[
    Path,
    typer.Argument(
        metavar="BASELINE",
        help="From `commission`; or a structure file with masses and stiffnesses.",
    ),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        envvar="STOREYWATCH_THRESHOLD",
        help="Share of a storey's stiffness whose loss is damage; overrides monitor.threshold.",
    ),
]

_ESTIMATORS = {
    "modal": "the building model, updated to the modes",
    "pnode_linear": "the PNODE's linear paths",
    "pnode_neural": "the PNODE's linear paths and tanh layers",
}
_MOST_CURVES = 3


@app.command()
def assess(
    reference: BaselineArgument,
    records: RecordsArgument,
    threshold: ThresholdOption = None,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find each storey's loss of stiffness in each record."""
    from storeywatch.assessment.assess import assess as assess_record
    from storeywatch.assessment.parts import LONGEST_PART, combined
    from storeywatch.records.parts import long_record

    if threshold is not None and not 0 < threshold < 1:
        raise BadInputError("--threshold is a share between 0 and 1: write 5% as 0.05")
    structure, baseline = read_reference(reference)
    if baseline is None:
        raise BadInputError(
            f"{reference} lacks a `mass` and a `stiffness` for each storey, so it cannot stand in "
            "for a baseline; add them, or make a baseline with `storeywatch commission`"
        )
    if threshold is not None:
        monitor = structure.monitor.model_copy(update={"threshold": threshold})
        structure = structure.model_copy(update={"monitor": monitor})
    for path in records:
        if not path.exists():
            raise BadInputError(f"{path}: no such file or folder")
    # Printed only at the end, so that a bad record leaves no partial output.
    assessments = []
    with progress_bar() as progress:
        for done, path in enumerate(records):
            own = portion(progress, done / len(records), (done + 1) / len(records))
            reading, parts = portion(own, 0.0, 0.5), []
            with long_record(path, structure, reading, rate=rate, time_unit=time_unit) as record:
                spans = record.spans(LONGEST_PART)
                for number, span in enumerate(spans):
                    stage = f"Assessing record {done + 1} of {len(records)}"
                    own(stage, 0.5 + 0.5 * number / len(spans))
                    parts.append(assess_record(structure, baseline, record.between(*span)))
            assessments.append(combined(parts))
    for path, assessment in zip(records, assessments, strict=True):
        if as_json:
            print(assessment.model_dump_json())
        else:
            _print_assessment(path, assessment)


def _print_assessment(path: Path, assessment: Assessment) -> None:
    _print_verdict(path, assessment)
    headers = ["Storey", "Direction", "Stiffness lost", "95% interval", "Finding"]
    if assessment.by_storey:
        print_table("", headers, (_row([one.storey], one) for one in assessment.by_storey))
    if runs := [one for one in assessment.indices if one.storeys[1:]]:
        say()
        print_table("Between sensors", headers, (_row(one.storeys, one) for one in runs))
    for one in _worth_drawing(assessment)[:_MOST_CURVES]:
        assert one.curve
        print_curve(f"Storey {one.storey} in {one.direction}", one.curve)
    print_modes(assessment.modes)
    for explanation in assessment.explanations:
        say(f"Explanation ({explanation.probability:.0%}): {explanation.detail}")
    if assessment.method:
        say(f"Method: {assessment.method.replace('_', ' ')}; baseline {assessment.baseline}")
    if assessment.estimator:
        say(f"Estimator: {_ESTIMATORS[assessment.estimator]}")
    for direction, share in assessment.common.items():
        say(f"Common to all storeys in {direction}, as weather can be: {share:z.1%}")
    for direction, frequencies in assessment.frequencies.items():
        say(f"Frequencies in {direction}: {', '.join(f'{f:.2f}' for f in frequencies)} Hz")
    print_faults(assessment.sensor_faults)
    for note in assessment.notes:
        say(f"Note: {note}")
    say()


def _worth_drawing(assessment: Assessment) -> list[StoreyState]:
    """The storeys whose curve is bent or has changed, the greatest loss first."""
    rows = [one for one in assessment.by_storey if one.curve]
    shown = [one for one in rows if one.finding == "changed" or (one.curve and one.curve.is_bent)]
    return sorted(shown, key=lambda one: -one.index)


def _print_verdict(path: Path, assessment: Assessment) -> None:
    named = [([one.storey], one) for one in assessment.by_storey if one.finding == "changed"]
    runs = [(one.storeys, one) for one in assessment.indices if one.damaged]
    if damaged := [f"{storey_label(own)} ({one.direction})" for own, one in named or runs]:
        say(f"{path}: stiffness lost in storey {', '.join(damaged)}", "bold red")
    else:
        style = {"changed": "bold red", "cannot_tell": "bold yellow"}.get(
            assessment.verdict, "bold"
        )
        say(f"{path}: {assessment.verdict.replace('_', ' ')}: {assessment.reason}", style)


def _row(storeys: list[int], index: StoreyIndex | StoreyState) -> list[str]:
    across = "y" if index.direction == "x" else "x"
    return [
        storey_label(storeys),
        index.direction,
        f"{index.index:z6.1%}",
        f"{index.low:z.1%} to {index.high:z.1%}",
        ("damaged" if index.finding == "changed" else index.finding.replace("_", " "))
        + (f", on the side of {index.side} {across}" if index.side else ""),
    ]
