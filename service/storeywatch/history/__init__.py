"""A building's memory: a row every half hour, and the steps, seasons and drifts in those rows."""
