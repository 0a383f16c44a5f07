"""Times bitmill.forest on one thread. Each call gets rows that it has not seen."""

import argparse

from bench.forest.alone import groups, large, slots, ways
from bench.forest.models import MODELS
from bench.forest.peers import PEERS
from bench.forest.race import MOST_ROUNDS, Timings, race
from bench.processes import ContestantError
from bench.tables import print_header, print_row, print_table
from tools.downloads import UnavailableError

ALONE = {job.__name__: job for job in (groups, large, slots, ways)}
JOBS = ["libraries", *ALONE]


def libraries(args: argparse.Namespace) -> None:
    print("Microseconds per call, and the ratio to the fastest peer. A loss is bold.\n")
    rows = (
        ({"model": name}, race(MODELS[name], args.peers, args.rounds, args.compile_limit))
        for name in args.models
    )
    printed = print_table(rows, Timings.cell)
    if any(result.inexact for _, results in printed for result in results.values()):
        print("† Its scores are close to the training library's, but not equal.")
    for peer in args.peers:
        if others := {MODELS[name].trainer for name in args.models} - PEERS[peer]:
            print(f"{peer.replace('_', ' ')} takes no model of {' or '.join(sorted(others))}.")
    print()
    if args.details:
        print_table(printed, Timings.details)


def alone(name: str) -> None:
    print(f"{ALONE[name].__doc__}\n")
    lines = ALONE[name]()
    print_header(next(lines))
    for line in lines:
        print_row(line)
    print()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.forest", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all but the last"
    )
    option = parser.add_argument_group("options of the job libraries").add_argument
    option("--models", nargs="+", choices=MODELS, default=list(MODELS))
    option("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="besides the trainer")
    option("--rounds", type=int, choices=range(1, MOST_ROUNDS + 1), default=5)
    option("--compile-limit", type=int, default=240, metavar="SECONDS", help="for a peer's model")
    option("--details", action="store_true", help="also print every library's time")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()!r}")
    if args.jobs and "libraries" not in args.jobs and args != parser.parse_args(args.jobs):
        parser.error("only the job libraries takes options")
    return args


def main() -> None:
    args = arguments()
    try:
        for job in args.jobs or JOBS[:-1]:
            if job == "libraries":
                libraries(args)
            else:
                alone(job)
    except (ContestantError, UnavailableError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
