"""Sensor health: names the channels whose readings the building's motion cannot explain."""

from storeywatch.assessment.sensors.check import check_sensors, check_waveforms
from storeywatch.assessment.sensors.reference import SensorReference

__all__ = ["SensorReference", "check_sensors", "check_waveforms"]
