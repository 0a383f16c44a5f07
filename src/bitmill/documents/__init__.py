"""Reads the documents in users' files, of any size, in blocks that threads can parse.

`listing` finds the files and `selection` chooses among them. `reader` opens each, detects its kind,
and hands it to the module for that kind.
"""
