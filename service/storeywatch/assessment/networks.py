"""One direction's indices from the PNODE, where a measured ground motion drives it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.findings import Findings
from storeywatch.assessment.layout import SWAY
from storeywatch.assessment.observation import CannotTellError
from storeywatch.domain.results import Estimator, RestoringCurve, StoreyIndex
from storeywatch.domain.structure import Direction
from storeywatch.ingest.motions import motions
from storeywatch_models.building.losses import Softening, runs_between
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.building.prior import Prior
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.diagnosis.index_evidence import IndexEvidence
from storeywatch_models.diagnosis.search import Hypothesis, search
from storeywatch_models.pnode import PnodeFit, fit_pnode
from storeywatch_models.signals.motion import Motion

_LEAST_EXPLAINED = 0.5
"""Share of the response. A fit that leaves more than it explains is mostly fitting noise."""
_SHAKEN_MODES = 6
"""An earthquake excites about this many. Unless half are sampled, their aliases mislead the fit."""
_LEAST_ERROR = 1e-3
"""Of an index: no frame is linear and constant to better than this."""


@dataclass(frozen=True)
class NetworkEstimate:
    findings: Findings
    fit: PnodeFit
    weighed: bool
    """Whether the structure gives masses, without which forces have no scale."""

    @property
    def estimator(self) -> Estimator:
        return "pnode_neural" if any(self.fit.cubic) else "pnode_linear"

    @property
    def indices(self) -> list[StoreyIndex]:
        """With what the networks say of each run beside its stiffness."""
        return [
            index.model_copy(
                update={
                    "cubic": self.fit.cubic[at] if self.weighed else None,
                    "damping_change": float(self.fit.damping_change[at]),
                    "curve": RestoringCurve(
                        **{key: one.tolist() for key, one in vars(self.fit.curves[at]).items()}
                    ),
                }
            )
            for at, index in enumerate(self.findings.indices)
        ]


def driven_motion(comparison: Comparison, direction: Direction) -> Motion:
    observation = comparison.observation
    start, span = observation.strongest or observation.spans[0]
    record = comparison.record.between(start - 0.5 / span.rate, start + span.duration)
    record = record.without(set(record.channels) - {c.name for c in comparison.channels})
    found = [motion for _, _, motion in motions(comparison.structure, record, direction)]
    if not found:
        raise CannotTellError("no working sensor above the ground has enough samples")
    return max(found, key=lambda motion: motion.duration)


def from_networks(comparison: Comparison, direction: Direction, prior: Prior) -> NetworkEstimate:
    """Trains the storey networks through the ODE. CannotTellError gives the reason."""
    motion, structure = driven_motion(comparison, direction), comparison.structure
    comparison.require_rate(prior.frequencies[(min(len(prior.levels), _SHAKEN_MODES) - 1) // 2])
    runs = runs_between(SWAY.index(direction), set(motion.levels.tolist()), prior.levels[-1])
    edges = [0, *(prior.levels.index(run.storeys[-1]) + 1 for run in runs)]
    groups = [range(low, high) for low, high in pairwise(edges)]
    try:
        fit = fit_pnode(prior, motion, groups)
    except (ValueError, np.linalg.LinAlgError) as error:
        raise CannotTellError(f"the response to the ground cannot be fitted: {error}") from error
    if not fit.explained >= _LEAST_EXPLAINED or not np.isfinite(fit.covariance).all():
        raise CannotTellError(
            f"no change of stiffness explains more than {max(fit.explained, 0):.0%} of the "
            "response to the ground"
        )
    mean = np.repeat(np.diag(1 / np.diff(edges)), np.diff(edges), axis=1)
    covariance = fit.covariance + mean @ prior.index_covariance @ mean.T
    left = np.maximum(1 - fit.indices, 1e-3)
    covariance = covariance / np.outer(left, left) + _LEAST_ERROR**2 * np.eye(len(runs))
    softening = -np.log(left)
    if direction in comparison.temperature:
        by_storey = np.log1p(-comparison.temperature[direction][0])
        softening += [by_storey[np.subtract(run.storeys, 1)].mean() for run in runs]

    causes = comparison.causes(runs)
    evidence = IndexEvidence(Softening(causes.building, runs), softening, covariance)
    start = Posterior.at_rest(evidence, causes.everyday(float(softening.min())))
    diagnosis = Diagnosis(search(Hypothesis(causes, start).fitted()))
    errors = np.sqrt(np.diag(covariance))
    findings = Findings(
        diagnosis, softening, softening, errors, structure.monitor, comparison.allowance
    )
    return NetworkEstimate(findings, fit, structure.storeys[0].mass is not None)
