"""Parallel neural ODEs: one network for each storey, on top of the healthy linear model.

The torch definition is in `storeywatch_models.pnode.module`, which only training imports.
"""

from storeywatch_models.pnode.fit import Curve, PnodeFit, fit_pnode
from storeywatch_models.pnode.identify import identify_prior

__all__ = ["Curve", "PnodeFit", "fit_pnode", "identify_prior"]
