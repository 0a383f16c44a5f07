"""Turns texts into the truncated and padded matrices that a model takes."""
