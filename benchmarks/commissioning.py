"""Commissioning for checks of the estimator alone."""

from unittest import mock

from storeywatch.commissioning.commission import commission, design_baseline
from storeywatch.domain.errors import BadInputError


def commission_without_csnn(structure, records):
    """The CSNNs would take most of the time, and play no part in an assessment."""
    with mock.patch("storeywatch.commissioning.commission.fit_predictors", return_value=((), [])):
        return commission(structure, records)


def reference_of(structure, records):
    """What the sensors are checked against: learnt from records as sent, or else the design."""
    try:
        if records:
            return commission_without_csnn(structure, records).reference
        return design_baseline(structure, csnns=False).reference
    except BadInputError:
        return None
