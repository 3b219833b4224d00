"""Commissioning, assessment, sensor checks, events and alert rules. No I/O."""
