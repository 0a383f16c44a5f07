"""Runs the command line for `python -m bitmill`."""

from bitmill.cli import main

main()
