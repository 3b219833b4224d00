"""Real-time structural health monitoring: a damage index for every storey."""

import storeywatch_models.released  # noqa: F401
