"""Tree ensembles, scored bit for bit as their own libraries score them. Start with `load`."""

from bitmill.forest.forest import Forest
from bitmill.forest.loading import load

__all__ = ["Forest", "load"]
