"""A test that compares too little fails, and the cases that it leaves out are reported."""

import os
import sys
from pathlib import Path

pytest_plugins = ["pytester"]

TESTS = """
from bitmill import FormatError

class PanicException(BaseException):
    pass

def reference(panics):
    if panics:
        raise PanicException
    return 1

def compare(comparisons, *cases):
    for panics in cases:
        comparisons.unless_it_panics("seeds", reference, panics)

def attempt(outcomes, *cases):
    for is_refused in cases:
        with outcomes.attempt():
            if is_refused:
                raise FormatError("damaged")

def test_all_compared(comparisons): compare(comparisons, False)
def test_one_left_out(comparisons): compare(comparisons, False, True, False)
def test_most_left_out(comparisons): compare(comparisons, True, True, False)
def test_none_compared(comparisons): pass
def test_both_outcomes(outcomes): attempt(outcomes, False, True)
def test_all_refused(outcomes): attempt(outcomes, True)
def test_none_refused(outcomes): attempt(outcomes, False)
"""


def test_what_pytest_reports(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    pytester.makeconftest(Path(__file__).with_name("conftest.py").read_text())
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess("-ra")
    result.assert_outcomes(passed=3, failed=4, skipped=2)
    result.stdout.fnmatch_lines(
        [
            "SKIPPED*test_one_left_out left out 1 of 3 seeds, because the reference panics",
            *(f"FAILED*test_{name}*" for name in ("most_left_out", "none_compared")),
            *(f"FAILED*test_{name}*" for name in ("all_refused", "none_refused")),
        ]
    )
