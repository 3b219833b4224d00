"""The whole table of damage indices, through the public `commission` and `assess`.

python -m benchmarks.damage [PART ...]

Each part yields rows of (case, measured, target). `ambient_speed` is timed, so run it
on an idle machine.
"""

import argparse

from benchmarks import damage_ambient, damage_frame, damage_measured, pnode

PARTS = {
    part.__name__: part
    for part in (
        *damage_measured.PARTS,
        *pnode.PARTS,
        *damage_ambient.PARTS,
        damage_frame.frame,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print("| Case | Measured | Target |\n|---|---|---|")
    for name in names:
        for row in PARTS[name]():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
