"""Checks each figure that imbtk states against simulated populations whose truth is known.

    python benchmarks/promises.py [--runs 100] [--only scores intervals]

A promise holds if the mean over the runs is within two standard errors of its target.
"""

import argparse
import importlib
import math
from pathlib import Path

from joblib import Parallel, delayed
from promises_table import Check

PARTS = sorted(
    {path.stem.removeprefix("promises_") for path in Path(__file__).parent.glob("promises_*.py")} - {"table"}
)


def measured(part: str, runs: int) -> list[Check]:
    return importlib.import_module(f"promises_{part}").checks(runs)


def line(check: Check) -> str:
    if math.isinf(check.least) or math.isinf(check.most):
        target = f"at most {check.most:g}" if math.isinf(check.least) else f"at least {check.least:g}"
    else:
        target = f"{check.least:g} to {check.most:g}"
    figure = f"{check.mean:.3f} ± {check.error:.3f}"
    cells = check.promise, check.mode, len(check.values), figure, target, "yes" if check.holds else "NO"
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100, help="Slow modes make a fraction of these.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    print("| promise | mode | runs | mean ± standard error | target | holds |\n|---|---|---|---|---|---|")
    parts = (delayed(measured)(part, options.runs) for part in options.only)
    for checks in Parallel(options.workers, return_as="generator_unordered")(parts):
        print(*map(line, checks), sep="\n", flush=True)


if __name__ == "__main__":
    main()
