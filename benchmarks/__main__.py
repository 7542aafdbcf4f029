"""Time skclust and its peers in turn, and print the results as Markdown."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks import report, runner

# Seconds spent repeating each call, after its warm-up.
BUDGET = 0.4
QUICK_BUDGET = 0.1


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suite", nargs="?", choices=runner.suite_names(), help="the suite to run (default: all)")
    add("--quick", action="store_true", help="only the small cases, with fewer repeats")
    add("--data", type=Path, metavar="DIR", help="the public data sets (see datasets.py)")
    add("--threads", type=int, metavar="N", help="limit every library to N threads")
    add("--match", default="", metavar="TEXT", help="only cases with TEXT in 'group name'")
    add("--seconds", type=float, metavar="S", help="time spent repeating each call")
    add("--json", type=Path, metavar="FILE", help="also write the results to FILE")
    arguments = parser.parse_args(argv)
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: {arguments.data} is not a folder")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: {arguments.json.parent} is not a folder")
    if arguments.threads is not None and arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def limit_threads(count: int) -> None:
    """Limit the libraries that load from now on."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(count)
    # TBB, under scikit-learn-intelex, reads no variable but follows the affinity mask.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def run_suite(suite: str, arguments: argparse.Namespace) -> list[runner.Row]:
    """Run the chosen cases, printing each group's table as soon as it is complete."""
    cases = runner.select_cases(suite, quick=arguments.quick, match=arguments.match)
    budget = arguments.seconds or (QUICK_BUDGET if arguments.quick else BUDGET)
    if cases:
        print(f"## {suite}\n", flush=True)
    rows = []
    for group in dict.fromkeys(case.group for case in cases):
        table = [runner.run_case(case, budget) for case in cases if case.group == group]
        print(report.format_group(table), flush=True)
        rows += table
    return rows


def main(argv: list[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    if arguments.threads:
        limit_threads(arguments.threads)
    from benchmarks import datasets  # It loads NumPy, which must come after the limit.

    datasets.use_folder(arguments.data)
    machine = report.describe_machine()
    print(*(f"- {key}: {text}" for key, text in machine.items()), "", report.LEGEND, "", sep="\n")

    results = {}
    for suite in [arguments.suite] if arguments.suite else runner.suite_names():
        results[suite] = [asdict(row) for row in run_suite(suite, arguments)]
        if arguments.json:
            arguments.json.write_text(json.dumps({"machine": machine, "suites": results}, indent=1))
    if not any(results.values()):
        sys.exit("No case matches these options.")


if __name__ == "__main__":
    main()
