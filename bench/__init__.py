"""Compares bitmill with other tokenizers: `python -m bench --help`."""
