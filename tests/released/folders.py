"""What earlier releases wrote. No later code may write these archives again."""

import tarfile
from pathlib import Path

RELEASES = ("6d1646d", "d65d6e9")


def unpacked(release, folder):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
