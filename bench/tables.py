"""Prints results as Markdown tables, each row as soon as it is measured."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

from bench.race import Result, Results

Row = tuple[dict[str, str], Results]  # the label in each leading column, and the results


def print_table(rows: Iterable[Row], form: Callable[[Any], str] | None = None) -> list[Row]:
    printed: list[Row] = []
    for labels, results in rows:
        if not printed:
            print_header([*labels, *results])
        print_row([*labels.values(), *map(form or cell, results.values())])
        printed.append((labels, results))
    if remarks := [remark for row in printed for remark in _left_out(*row)]:
        print("\nNot counted:\n", *remarks, sep="\n")
    print(flush=True)
    return printed


def print_header(columns: list[str]) -> None:
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def cell(result: Result) -> str:
    """Format bitmill's speed, or its time for a load, and its ratio to the fastest peer."""
    if result.size:
        ours = f"{result.speed('bitmill'):,.0f}"
    else:
        ours = f"{median(result.seconds['bitmill']) * 1e3:,.0f} ms"
    leads = result.leads()
    return f"{ours} ({min(leads.values()):.1f}x)" if leads else ours


def _left_out(labels: dict[str, str], results: Results) -> list[str]:
    measures = defaultdict(list)
    for measure, result in results.items():
        for library, reason in result.left_out.items():
            measures[f"{library.replace('_', ' ')} {reason}"].append(measure)
    where = ", ".join(labels.values())
    return [
        f"- {where}: {what}" + (f" on {'; '.join(names)}" if len(names) < len(results) else "")
        for what, names in measures.items()
    ]
