"""`storeywatch csnn fit` and `storeywatch csnn predict`."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from storeywatch.cli.files import check_not_input, written_atomically
from storeywatch.cli.options import RateOption, RecordsArgument, TimeUnitOption
from storeywatch.cli.progress import progress_bar
from storeywatch.cli.tables import print_table, say
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.limits import MAX_BASELINE_BYTES

if TYPE_CHECKING:
    from storeywatch.domain.record import Record
    from storeywatch.prediction.forced_system import ForcedSystem
    from storeywatch_models.csnn.score import Score

app = typer.Typer(
    name="csnn", help="Fit and run a CSNN for any forced system.", no_args_is_help=True
)

_POOR_ERROR = 0.7
"""A held-out error from which the model explains less than half of the power."""
_WIDTHS = "Widths of its tanh layers, such as 4,4, or 0 for none; chosen by default."


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(envvar=f"STOREYWATCH_{name}", metavar=metavar, help=text)


@app.command()
def fit(
    records: RecordsArgument,
    inputs: Annotated[str, _option("INPUTS", "A[,B]", "The columns that drive the system.")],
    outputs: Annotated[str, _option("OUTPUTS", "C[,D]", "The columns to predict.")],
    out: Annotated[Path, _option("OUT", "MODEL", "The file to write.")],
    states: Annotated[int | None, _option("STATES", "N", "Chosen by default.")] = None,
    state_neurons: Annotated[
        str | None, _option("STATE_NEURONS", "N[,N]", f"The state calculator. {_WIDTHS}")
    ] = None,
    output_neurons: Annotated[
        str | None, _option("OUTPUT_NEURONS", "N[,N]", f"The output calculator. {_WIDTHS}")
    ] = None,
    effort: Annotated[float, _option("EFFORT", "X", "Multiplies the work on tanh layers.")] = 1.0,
    seed: Annotated[int, _option("SEED", "N", "Of the tanh layers' first weights.")] = 0,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
) -> None:
    """Learn how the output columns answer the input columns."""
    from storeywatch.prediction.forced_system import fit_system
    from storeywatch.records import read_record
    from storeywatch_models.csnn import Options

    driving, driven = ([name.strip() for name in text.split(",")] for text in (inputs, outputs))
    for name, count in Counter(driving + driven).items():
        if count > 1 or not name:
            raise BadInputError(f"--inputs and --outputs must each name other columns: {name!r}")
    try:
        options = Options(
            states=states,
            state_neurons=_widths(state_neurons),
            output_neurons=_widths(output_neurons),
            effort=effort,
            seed=seed,
        )
    except ValueError as error:
        raise BadInputError(str(error)) from error
    _check_outside(out, *records)
    with written_atomically(out) as stream, progress_bar() as progress:
        columns = driving + driven
        read = [read_record(p, columns=columns, rate=rate, time_unit=time_unit) for p in records]
        system = fit_system(read, driving, driven, options, progress)
        stream.write(system.model_dump_json().encode())
    _print_report(system)
    say(f"Wrote {out}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by `csnn fit`.")],
    records: RecordsArgument,
    out: Annotated[Path, _option("OUT", "DIR", "Gets one CSV table a record, of the same name.")],
    parts: Annotated[
        bool,
        typer.Option(
            "--parts", envvar="STOREYWATCH_PARTS", help="Add the linear and the nonlinear parts."
        ),
    ] = False,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
) -> None:
    """Predict the outputs for each record, and score those that the record has."""
    from storeywatch.prediction.forced_system import score
    from storeywatch.records import read_record, write_csv

    system = _read_model(model)
    targets = [out / (path.resolve().name if path.is_dir() else path.name) for path in records]
    for target, count in Counter(targets).items():
        _check_outside(target, model, *records)
        if count > 1:
            raise BadInputError(f"{count} records are named {target.name!r}; predict them apart")
    if out.exists() and not out.is_dir():
        raise BadInputError(f"{out} is a file; --out names a folder")
    read = partial(read_record, rate=rate, time_unit=time_unit)
    predictions = [system.predict(read(path, columns=system.inputs), parts) for path in records]
    out.mkdir(parents=True, exist_ok=True)
    for target, prediction in zip(targets, predictions, strict=True):
        with written_atomically(target) as stream:
            text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
            write_csv(prediction, text)
            text.detach()
    scored = []
    for path, prediction in zip(records, predictions, strict=True):
        for name in system.outputs:
            with suppress(BadInputError):  # the record lacks this output
                measured = read(path, columns=[*system.inputs, name]).channels.get(name)
                if measured and (found := score(prediction.channels[name], measured)):
                    scored.append((prediction, name, found))
    if scored:
        _print_scores(scored, parts)
    say(f"Wrote {targets[0]}" if len(targets) == 1 else f"Wrote {len(targets)} tables in {out}")


def _print_scores(scored: Sequence[tuple["Record", str, "Score"]], parts: bool) -> None:
    from storeywatch.prediction.forced_system import part_names
    from storeywatch_models.csnn.score import nonlinear_ratio

    rows = []
    for prediction, name, found in scored:
        rows.append([prediction.name, name, f"{found.correlation:.6f}", f"{found.error:.2%}"])
        if parts:
            split = (prediction.channels[part].values for part in part_names(name))
            rows[-1].append(f"{nonlinear_ratio(*split):.1%}")
    headers = ["Record", "Output", "Pearson r", "Error", "Nonlinear ratio"]
    print_table("", headers[: len(rows[0])], rows)
    for output in dict.fromkeys(name for _, name, _ in scored):
        own = [found.correlation for _, name, found in scored if name == output]
        if len(own) > 1:
            say(f"{output}: r is {fmean(own):.6f} on average, and {min(own):.6f} at worst.")


def _widths(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise BadInputError(f"give layer widths as whole numbers, such as 4,4, not {text!r}")
    widths = tuple(map(int, text.split(",")))
    return () if widths == (0,) else widths


def _check_outside(out: Path, *inputs: Path) -> None:
    """A record may be a folder, all of whose files are read."""
    check_not_input(out, *inputs)
    for path in inputs:
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            raise BadInputError(f"{out} lies in the record {path}; write to another folder")


def _read_model(path: Path) -> "ForcedSystem":
    from storeywatch.prediction.forced_system import ForcedSystem

    if not path.is_file():
        raise BadInputError(f"{path}: no such model file")
    if path.stat().st_size > MAX_BASELINE_BYTES:
        raise TooLargeError(f"{path} is over {MAX_BASELINE_BYTES >> 20} MiB: not a CSNN model")
    try:
        return ForcedSystem.from_bytes(path.read_bytes())
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from error


def _print_report(system: "ForcedSystem") -> None:
    rows = []
    for name, output in system.outputs.items():
        network = output.weights.network
        sizes = (",".join(map(str, c.neurons)) or "0" for c in (network.state, network.output))
        shares = (output.error, output.linear_error, output.nonlinear_ratio)
        rows.append([name, str(network.states), *sizes, *(f"{share:.2%}" for share in shares)])
    sizes_headers = ["Output", "States", "State neurons", "Output neurons"]
    print_table("", [*sizes_headers, "Error", "If linear", "Nonlinear ratio"], rows)
    say("Errors are RMS over the signal's RMS, on held-out data. Every network is stable.")
    for name, output in system.outputs.items():
        if output.error >= _POOR_ERROR:
            say(
                f"The inputs explain little of {name}. Is an input missing, or has a column an "
                "offset? At rest, all must be zero.",
                "yellow",
            )
