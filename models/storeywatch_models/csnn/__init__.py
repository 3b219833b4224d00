"""Continuous-time state-space neural networks (Li, Ni, Wang, Chen, Rui and Xu 2024).

`fit` learns a `CSNN` from records. `storeywatch_models.csnn.module` holds the torch definition.
"""

from storeywatch_models.csnn.model import CSNN, Fit, fit
from storeywatch_models.csnn.network import Calculator, Network
from storeywatch_models.csnn.search import Options

__all__ = ["CSNN", "Calculator", "Fit", "Network", "Options", "fit"]
