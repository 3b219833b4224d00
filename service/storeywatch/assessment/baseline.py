"""A structure's healthy state, and the versioned file that holds it."""

import gzip
import hashlib
import io
import zlib
from functools import cached_property
from typing import Literal, Self

import orjson
from pydantic import ValidationError, model_validator

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.old_baselines import converted
from storeywatch.assessment.review import Review
from storeywatch.assessment.sensors import SensorReference
from storeywatch.assessment.sensors.calibration import Calibration
from storeywatch.domain.errors import BadInputError, TooLargeError, describe
from storeywatch.domain.limits import MAX_BASELINE_UNPACKED_BYTES
from storeywatch.domain.results import SensorFault
from storeywatch.domain.stored import Stored
from storeywatch.domain.structure import Direction, Structure
from storeywatch.prediction.predictors import Predictor

_FORMAT = "storeywatch-baseline"


class Baseline(Stored):
    format: Literal["storeywatch-baseline"] = "storeywatch-baseline"
    version: Literal[3] = 3
    structure: Structure
    model: HealthyModel | None = None
    unlearnt: dict[Direction, str] = {}
    """Why a direction with sensors has no modes."""
    predictors: tuple[Predictor, ...] = ()
    calibrations: dict[str, Calibration] = {}
    """Of the channels that ground motion let commissioning measure."""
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
        if self.model:
            self.model.check_against(self.structure)
        return self

    def with_model(self, model: HealthyModel, notes: tuple[str, ...]) -> "Baseline":
        """Another version of it, such as one whose model has learnt the seasons."""
        return Baseline(**self.fields() | {"model": model, "notes": notes})

    @property
    def reference(self) -> SensorReference:
        """What the sensors are checked against."""
        return SensorReference(self.model, self.calibrations)

    @cached_property
    def id(self) -> str:
        """Eight hex digits that follow from the file's content."""
        return hashlib.sha256(self._text).hexdigest()[:8]

    @cached_property
    def _text(self) -> bytes:
        """The JSON. One read from a file keeps that file's, and so its id, in later releases."""
        return self.model_dump_json().encode()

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
        if document.get("version") not in (1, 2, 3):
            raise BadInputError(
                f"the baseline has format version {document.get('version')}; upgrade storeywatch"
            )
        try:
            baseline = cls.model_validate(
                converted(document) if document["version"] < 3 else document
            )
        except ValidationError as error:
            raise BadInputError(f"the baseline is damaged: {describe(error)}") from error
        except (ValueError, LookupError) as error:
            raise BadInputError(
                "the baseline is damaged: its modes do not fit its channels"
            ) from error
        vars(baseline)["_text"] = text
        return baseline
