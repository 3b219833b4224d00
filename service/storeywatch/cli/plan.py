"""`storeywatch plan`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from storeywatch.cli.options import JsonOption
from storeywatch.cli.tables import print_table, say
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.limits import MAX_CHANNELS
from storeywatch.domain.units import GRAVITY

if TYPE_CHECKING:
    from storeywatch.commissioning.plan import Layout

app = typer.Typer()


@app.command()
def plan(
    structure: Annotated[Path, typer.Argument(help="A structure file. It needs no channels yet.")],
    sensors: Annotated[
        int | None,
        typer.Option(
            envvar="STOREYWATCH_SENSORS", min=1, max=MAX_CHANNELS, help="Channels to place."
        ),
    ] = None,
    noise: Annotated[
        float,
        typer.Option(
            envvar="STOREYWATCH_NOISE", min=1e-4, max=1e4, help="The sensors', in µg/√Hz."
        ),
    ] = 1.0,
    wind: Annotated[
        float, typer.Option(envvar="STOREYWATCH_WIND", min=0, max=100, help="Mean speed, m/s.")
    ] = 5.0,
    frequency: Annotated[
        float | None,
        typer.Option(
            envvar="STOREYWATCH_FREQUENCY", min=0.05, max=100, help="Of the first mode, Hz."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what sensors could see in each storey, and where to put them."""
    from storeywatch.commissioning.plan import plan as make_plan
    from storeywatch.records.structure_file import read_structure

    if math.isnan(noise + wind + (frequency or 0.0)):
        raise BadInputError("--noise, --wind and --frequency must be numbers")
    building = read_structure(structure, needs_channels=False)
    found = make_plan(building, 1e-6 * GRAVITY * noise, wind, sensors, frequency)
    if as_json:
        print(found.model_dump_json(indent=1))
        return
    say(f"With a noise of {noise:g} µg/√Hz, in a wind of {wind:g} m/s:")
    if found.listed:
        _print("The file's sensors", found.listed)
    _print(f"The best places for {len(found.best.sensors)}", found.best)
    for note in found.notes:
        say(note)


def _print(title: str, layout: "Layout") -> None:
    say()
    say(title, "bold")
    for direction, found in layout.frequencies.items():
        levels = ", ".join(str(one.level) for one in layout.sensors if one.direction == direction)
        modes = f"modes at {', '.join(f'{one:.3g}' for one in found)} Hz" if found else "no mode"
        say(f"Along {direction}, levels {levels or 'none'}: they would show {modes}.")
    rows = [
        [
            f"{one.storey}",
            one.direction,
            "none" if one.smallest_loss is None else f"{one.smallest_loss:.0%}",
            "not measured" if one.drift_error is None else f"±{one.drift_error:.0%}",
        ]
        for one in layout.storeys
    ]
    print_table("", ["Storey", "Direction", "Smallest loss that shows", "Error of drift"], rows)
