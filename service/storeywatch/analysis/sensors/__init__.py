"""Sensor health: names the channels whose readings the building's motion cannot explain."""

from storeywatch.analysis.sensors.check import check_sensors
from storeywatch.analysis.sensors.reference import SensorReference, learn_reference

__all__ = ["SensorReference", "check_sensors", "learn_reference"]
