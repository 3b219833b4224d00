"""Commissioning for checks of the estimator alone."""

from unittest import mock

from storeywatch.commissioning.commission import commission


def commission_without_csnn(structure, records):
    """The CSNNs would take most of the time, and play no part in an assessment."""
    with mock.patch("storeywatch.commissioning.commission.fit_predictors", return_value=((), [])):
        return commission(structure, records)
