"""Rerun the published Bagging-RUSBoost experiments on two bioassays and on Fashion-MNIST.

Each finished fit is saved, so a second run continues the first. A fit is redone when its parameters
change; after a change to imbtk's code, delete the output folder's `published/`.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import joblib
import numpy as np
from published_experiments import ASSAYS, IMAGE_TASKS, SIZES, Bioassay, Experiment, Fashion
from published_methods import TITLES, Scores, applies, build, fit_and_score
from published_report import Results, draw_recalls, tables
from threadpoolctl import threadpool_limits

from imbtk.errors import ImbtkError, InputError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, tasks = parser.add_argument, [*ASSAYS, *IMAGE_TASKS]
    add("--tasks", nargs="+", choices=tasks, default=tasks)
    add("--methods", nargs="+", choices=list(TITLES), default=list(TITLES))
    add("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES, help="numbers of minority images")
    add("--seeds", nargs="+", type=int, default=list(range(5)), help="default: 0 to 4")
    add("--validation", action="store_true", help="score undrawn training images, not the test images")
    add("--jobs", type=int, default=1, help="worker processes, of one thread each")
    add("--output", type=Path, default=Path(__file__).parent / "results", help="default: benchmarks/results")
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add(
        "--images",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="default: %(default)s, from Debian's dataset-fashion-mnist",
    )
    arguments = parser.parse_args()
    if arguments.jobs < 1 or min(arguments.seeds) < 0:
        parser.error("--jobs must be at least 1, and --seeds at least 0")
    return arguments


def choose_experiments(arguments: argparse.Namespace) -> list[Experiment]:
    chosen: list[Experiment] = []
    for task in arguments.tasks:
        if task in IMAGE_TASKS:
            chosen += [
                Fashion(arguments.images, task, size, arguments.validation) for size in arguments.sizes
            ]
        elif arguments.data is None:
            raise InputError(f"{task} needs the folder that holds bioassay/. Set IMBTK_DATA_DIR or --data.")
        else:
            chosen += [Bioassay(arguments.data / "bioassay", task, cv) for cv in (True, False)]
    for path in (path for experiment in chosen for path in experiment.files()):
        if not path.is_file():
            raise InputError(f"{path} is missing. See --data and --images, or leave it out with --tasks.")
    return chosen


def cell_path(output: Path, experiment: Experiment, repeat: int, method: str) -> Path:
    settings = joblib.hash(build(method, experiment, repeat))[:8]
    return output / "published" / experiment.name / f"{method}-{repeat}-{settings}.npz"


def run_cells(experiment: Experiment, repeat: int, paths: dict[str, Path]) -> str:
    """Fit the methods on one seed or fold, and save each one's scores."""
    start, split = time.process_time(), experiment.split(repeat)
    cache: dict = {}
    with threadpool_limits(1):
        for method, path in paths.items():
            scores = fit_and_score(build(method, experiment, repeat), split, cache)
            path.parent.mkdir(parents=True, exist_ok=True)
            # Renamed when whole, so that an interrupted run leaves no half-written cell.
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, **scores._asdict())
            partial.replace(path)
    return f"{experiment.title}, repeat {repeat}: {time.process_time() - start:.1f} s of CPU"


def load_cell(path: Path) -> Scores:
    with np.load(path) as saved:
        return Scores(**{name: saved[name][()] for name in Scores._fields})


def run(arguments: argparse.Namespace) -> Results:
    # Building every model here reports a missing component before anything is fitted.
    cells = {
        (experiment, repeat): {
            method: cell_path(arguments.output, experiment, repeat, method)
            for method in arguments.methods
            if applies(method, experiment)
        }
        for experiment in choose_experiments(arguments)
        for repeat in experiment.repeats(arguments.seeds)
    }
    jobs = [
        joblib.delayed(run_cells)(*key, missing)
        for key, paths in cells.items()
        if (missing := {method: path for method, path in paths.items() if not path.exists()})
    ]
    print(f"{len(cells) - len(jobs)} of {len(cells)} splits are already done.", file=sys.stderr)
    finished = joblib.Parallel(arguments.jobs, return_as="generator_unordered")(jobs)
    for count, message in enumerate(finished, start=1):
        print(f"[{count}/{len(jobs)}] {message}", file=sys.stderr)

    results: Results = {}
    for (experiment, _), paths in cells.items():
        for method, path in paths.items():
            results.setdefault(experiment, {}).setdefault(method, []).append(load_cell(path))
    return results


def main() -> int:
    arguments = parse_arguments()
    try:
        results = run(arguments)
    except ImbtkError as error:
        print(error, file=sys.stderr)
        return 2
    report = tables(results)
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "published.md").write_text(report, encoding="utf-8")
    if draw_recalls(results, figure := arguments.output / "published-recalls.png"):
        print(f"The figure is {figure}.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
