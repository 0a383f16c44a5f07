"""Reads inputs that can be read only once: standard input, and Python's iterables."""

from bitmill.documents.reader import Reader as OnePassReader

__all__ = ["OnePassReader"]
