"""Runs the sweep, and prints its result. scripts/sweep starts it."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import click

from benchmarks.sweep.debian import listed_packages
from benchmarks.sweep.results import Result, forget, sweep_package


def _print_summary(results: Sequence[Result]) -> None:
    reproducible = [each for each in results if each.is_reproducible]
    built = [each for each in results if each.on.is_built]
    tests = sum(len(each.plain.tests) for each in results)
    rows = [
        (
            "OFF has the plain build's bytes, where two plain builds have the same",
            sum(not each.off_differences for each in reproducible),
            len(reproducible),
        ),
        ("ON builds", len(built), len(results)),
        (
            f"Each test ends as in the plain build ({tests:,} tests in all)",
            sum(not each.changed_tests for each in built),
            len(results),
        ),
        (
            "The profile has functions with names and counts",
            sum(each.on.counted_functions > 0 for each in built),
            len(results),
        ),
    ]
    print("\n| Check | Packages |\n|---|---|")
    for check, passed, total in rows:
        print(f"| {check} | {passed} of {total} |")
    others = [each.package for each in results if not each.is_reproducible]
    print(f"\nNot reproducible: {', '.join(others) or 'none'}")


@click.command()
@click.argument("packages", nargs=-1)
@click.option("--again", is_flag=True, help="Build OFF and ON again, as after a change of ours.")
@click.option("--jobs", default=os.cpu_count(), help="How many packages to build at a time.")
def main(packages: Sequence[str], again: bool, jobs: int) -> None:
    """Build Debian's PACKAGES, or those of packages.txt, plain, OFF and ON.

    A sweep that was stopped goes on where it was. The exit status is 1 if it finds a fault.
    """
    packages = packages or list(listed_packages())
    if again:
        for package in packages:
            forget(package)
    results = []
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(sweep_package, packages):
            print(f"{result.package}: {'; '.join(result.faults()) or 'ok'}", flush=True)
            results.append(result)
    _print_summary(results)
    sys.exit(any(result.faults() for result in results))


main()
