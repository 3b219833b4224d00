"""A structure's healthy state, and the versioned file that holds it."""

import gzip
import hashlib
import io
import zlib
from functools import cached_property
from typing import Literal, Self

import orjson
from pydantic import ValidationError, model_validator

from storeywatch.assessment.first_version import model_from_directions
from storeywatch.assessment.healthy import HealthyState
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.review import Review
from storeywatch.assessment.sensors import SensorReference
from storeywatch.domain.errors import BadInputError, TooLargeError, describe
from storeywatch.domain.limits import MAX_BASELINE_UNPACKED_BYTES
from storeywatch.domain.results import SensorFault
from storeywatch.domain.stored import Stored
from storeywatch.domain.structure import Structure
from storeywatch.prediction.predictors import Predictor

_FORMAT = "storeywatch-baseline"


class Baseline(Stored):
    format: Literal["storeywatch-baseline"] = "storeywatch-baseline"
    version: Literal[1, 2] = 2
    structure: Structure
    healthy: HealthyState
    predictors: tuple[Predictor, ...] = ()
    sensors: SensorReference | None = None
    sensor_faults: tuple[SensorFault, ...] = ()
    """Found at commissioning."""
    notes: tuple[str, ...] = ()
    review: Review = Review()

    @model_validator(mode="after")
    def _channels_exist(self) -> Self:
        names = {channel.name for channel in self.structure.motion_channels}
        for predictor in self.predictors:
            if not {predictor.channel, *predictor.inputs} <= names:
                raise ValueError(f"the CSNN of {predictor.channel!r} uses an unknown channel")
        self.healthy.check_against(self.structure)
        if self.healthy.model:  # The file holds the model once.
            vars(self)["sensors"] = self._with_model(self.healthy.model)
        return self

    def _with_model(self, model: HealthyModel | None) -> SensorReference:
        return (self.sensors or SensorReference()).model_copy(update={"model": model})

    @cached_property
    def model(self) -> HealthyModel | None:
        """A file of version 1 has none, and gets one from its directions when first asked."""
        if self.version == 1:
            return model_from_directions(self.structure, self.healthy.directions)
        return self.healthy.model

    def with_model(self, model: HealthyModel, notes: tuple[str, ...]) -> "Baseline":
        """Another version of it, such as one whose model has learnt the seasons."""
        healthy = self.healthy.model_copy(update={"model": model})
        return Baseline(**self.fields() | {"version": 2, "healthy": healthy, "notes": notes})

    @cached_property
    def reference(self) -> SensorReference:
        """What the sensors are checked against."""
        return self._with_model(self.model)

    @cached_property
    def id(self) -> str:
        """Eight hex digits that follow from the file's content."""
        return hashlib.sha256(self._text).hexdigest()[:8]

    @cached_property
    def _text(self) -> bytes:
        """The JSON. One read from a file keeps that file's, and so its id, in later releases."""
        return self.model_dump_json(exclude={"sensors": {"model"}}).encode()

    def to_bytes(self) -> bytes:
        """The baseline file: gzipped JSON."""
        return gzip.compress(self._text, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BASELINE_UNPACKED_BYTES + 1)
            if len(text) > MAX_BASELINE_UNPACKED_BYTES:
                raise TooLargeError(
                    f"the baseline unpacks to more than {MAX_BASELINE_UNPACKED_BYTES >> 20} MiB"
                )
            document = orjson.loads(text)
        except (OSError, EOFError, zlib.error, orjson.JSONDecodeError) as error:
            raise BadInputError("not a baseline file, or a damaged one") from error
        if not isinstance(document, dict) or document.get("format") != _FORMAT:
            raise BadInputError("not a baseline file; `storeywatch commission` makes one")
        if document.get("version") not in (1, 2):
            raise BadInputError(
                f"the baseline has format version {document.get('version')}; upgrade storeywatch"
            )
        try:
            baseline = cls.model_validate(document)
        except ValidationError as error:
            raise BadInputError(f"the baseline is damaged: {describe(error)}") from error
        vars(baseline)["_text"] = text
        return baseline
