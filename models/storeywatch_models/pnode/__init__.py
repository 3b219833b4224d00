"""Parallel neural ODEs: one network for each storey, on top of the healthy building model.

The torch definition is in `storeywatch_models.pnode.module`, which only training imports.
"""

from storeywatch_models.pnode.curves import Curve
from storeywatch_models.pnode.fit import PnodeFit, fit_pnode, identify_prior

__all__ = ["Curve", "PnodeFit", "fit_pnode", "identify_prior"]
