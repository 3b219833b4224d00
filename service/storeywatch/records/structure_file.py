"""Structure files, in YAML or JSON, as people type them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from storeywatch.domain.errors import BadInputError, TooLargeError, describe
from storeywatch.domain.limits import MAX_DOCUMENT_BYTES
from storeywatch.domain.structure import Structure
from storeywatch.records.text import decoded

_MERGE = "tag:yaml.org,2002:merge"
_MOST_NODES = 500_000
"""With aliases written out: as many as the largest file could have without them."""


class _TextLoader(yaml.SafeLoader):
    """Leaves every value as text, for the schema to convert.

    YAML's own guesses would turn the channel 010 into 8, and the channel NO into false.
    """

    def get_single_node(self) -> yaml.Node | None:
        root = super().get_single_node()
        waiting, count = [root], 0
        while waiting:
            node, count = waiting.pop(), count + 1
            if count + len(waiting) > _MOST_NODES:
                raise ValueError("its aliases repeat one another, and expand past any structure")
            if isinstance(node, yaml.SequenceNode):
                waiting += node.value
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if not isinstance(key, yaml.ScalarNode):
                        raise ValueError(f"line {key.start_mark.line + 1}: a key must be a word")
                    waiting.append(value)
        return root

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for key, value in node.value:
            # Within braces, 3,2 is the value 3 and the key 2.
            if node.flow_style and value.value == "" and re.match(r"\d|\w+:", str(key.value)):
                raise ValueError(
                    f"line {key.start_mark.line + 1}: {key.value!r} stands alone; write numbers "
                    "with a decimal point and no commas, and put a space after each colon"
                )
        if key := _repeated([str(key.value) for key, _ in node.value if key.tag != _MERGE]):
            raise ValueError(f"the block at line {node.start_mark.line + 1} has {key!r} twice")
        return super().construct_mapping(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Merge, keeping only the entry that wins, so that an override is not seen as a repeat."""
        merges = any(key.tag == _MERGE for key, _ in node.value)
        super().flatten_mapping(node)
        if merges:
            node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


_TextLoader.yaml_constructors = {
    tag: constructor
    for tag, constructor in yaml.SafeLoader.yaml_constructors.items()
    if tag is None or tag.endswith((":str", ":null", ":seq", ":map"))
}
_TextLoader.yaml_implicit_resolvers = {}
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), None)
_TextLoader.add_implicit_resolver(_MERGE, re.compile(r"^<<$"), None)


def read_structure(path: Path, *, needs_channels: bool = True) -> Structure:
    """Unless it `needs_channels`, a building with no sensors yet is given a thermometer."""
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise BadInputError(f"{path}: no such structure file")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise TooLargeError(f"{path} is over {MAX_DOCUMENT_BYTES >> 20} MiB: not a structure file")
    try:
        # Copied text brings no-break spaces from web pages, and split accents from macOS.
        text = unicodedata.normalize("NFC", decoded(path.read_bytes())).replace("\xa0", " ")
        if path.suffix.lower() == ".json":
            document = json.loads(text, object_pairs_hook=_json_object)
        else:
            document = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInputError(f"{path}: line {line} is not valid YAML: {error.problem}") from error
    except json.JSONDecodeError as error:
        raise BadInputError(
            f"{path}: line {error.lineno} is not valid JSON: {error.msg}"
        ) from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict):
        raise BadInputError(f"{path} is not a structure: it needs `id`, `storeys` and `channels`")
    if not (needs_channels or document.get("channels")):
        document["channels"] = [{"name": "air", "unit": "degC"}]
    try:
        return Structure.model_validate(document)
    except ValidationError as error:
        line = _line_of(text, error.errors()[0]["loc"])
        raise BadInputError(
            f"{path}: {f'line {line}: ' if line else ''}{describe(error)}"
        ) from error


def _repeated(keys: Sequence[str]) -> str | None:
    return next((key for key, count in Counter(keys).items() if count > 1), None)


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if key := _repeated([key for key, _ in pairs]):
        raise ValueError(f"an object has {key!r} twice")
    return dict(pairs)


def _line_of(text: str, place: Sequence[int | str]) -> int:
    """The line of the deepest part of `place` that the file has; 0 if it has none."""
    try:
        node = yaml.compose(text, _TextLoader)
    except yaml.YAMLError:
        return 0
    line = 0
    for step in place:
        children: dict[int | str, yaml.Node] = {}
        if isinstance(node, yaml.MappingNode):
            children = {str(key.value): value for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            children = dict(enumerate(node.value))
        if step not in children:
            break
        node = children[step]
        line = node.start_mark.line + 1
    return line
