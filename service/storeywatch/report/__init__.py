"""An event as one self-contained page, to read on a phone or to print."""

from storeywatch.report.page import render_report

__all__ = ["render_report"]
