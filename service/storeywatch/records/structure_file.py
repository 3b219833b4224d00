"""Structure files."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from storeywatch.errors import BadInputError, describe
from storeywatch.structure import Structure


def read_structure(path: Path) -> Structure:
    try:
        return Structure.model_validate(yaml.safe_load(Path(path).read_bytes()))
    except yaml.YAMLError as error:
        raise BadInputError(f"{path}: {error}") from error
    except ValidationError as error:
        raise BadInputError(f"{path}: {describe(error)}") from error
