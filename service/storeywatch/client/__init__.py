"""Sends samples to a storeywatch service, over a link that may fail."""

from storeywatch.client.sender import Client
from storeywatch.client.spool import Refusal

__all__ = ["Client", "Refusal"]
