"""Reads the documents in users' files, of any size, in blocks that threads can parse.

inputs finds the files, streams unpacks them, and each kind of file has a reader.
"""
