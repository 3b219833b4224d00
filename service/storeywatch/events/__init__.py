"""What an earthquake did to a building, and whether anyone should go and look."""

from storeywatch.events.analyse import analyse_event
from storeywatch.events.spells import analyse_record

__all__ = ["analyse_event", "analyse_record"]
