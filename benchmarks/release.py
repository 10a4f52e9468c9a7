"""Today's code beside commit 8780f29, in this environment and in turns. Needs the git history; see docs/benchmarks.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

ROOT, RELEASE = Path(__file__).resolve().parents[1], "8780f29"
#: Prints the seconds that the default recipe takes on four fifths of each set, after a first fit.
FITS = """
import pathlib, sys, time, warnings, imbtk, pandas as pd
warnings.simplefilter("ignore")
tables = [pd.read_csv(path).sample(frac=0.8, random_state=0) for path in sorted(pathlib.Path(sys.argv[1]).iterdir())]
model, times = imbtk.ImbalancedClassifier(n_trials=0, random_state=0), []
for table in (tables[0], *tables):
    started = time.perf_counter()
    model.set_params(n_trials=int(sys.argv[2]) if times else 0)
    model.fit(table.drop(columns="target").to_numpy(float), table["target"] == 1)
    times.append(time.perf_counter() - started)
print(sum(times[1:]))
"""


def run(code: Path, cache: Path, *arguments: Any) -> tuple[float, str]:
    """The seconds and the output of a new process, in an empty folder and so with a new store."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"PYTHONPATH": str(code), "NUMBA_CACHE_DIR": str(cache)}
        started = perf_counter()
        command = [sys.executable, *map(str, arguments)]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | settings, text=True)
        return perf_counter() - started, printed


def show(work: str, now: float, then: float) -> None:
    print(f"| {work} | {now:.1f} | {then:.1f} | {then / now:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--repeats", type=int, default=3, help="of the whole process; the median counts")
    add("--trials", type=int, nargs="*", default=[0], help="for the fits on the 14 sets")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds tables/ and benchmark/.")
    data = arguments.data.resolve()
    train = "-m", "imbtk", "train", data / "tables" / "bank.csv", "--target", "y", "--trials", 0
    with tempfile.TemporaryDirectory() as work:
        archive = subprocess.check_output(["git", "archive", RELEASE, "imbtk"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", work], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", work, ROOT / "imbtk"], check=True)
        sides = {"now": ROOT, "then": Path(work)}
        print(f"| work | today, s | {RELEASE}, s | times as fast |\n" + "|---" * 4 + "|")
        for case in ("the first time after installing", "later"):
            times = [
                [run(code, Path(work, f"{side}{turn}"), *train)[0] for side, code in sides.items()]
                for turn in range(arguments.repeats)
            ]
            show(f"`imbtk train --trials 0` on `bank.csv`, {case}", *np.median(times, axis=0))
        for n_trials in arguments.trials:
            fits = "-c", FITS, data / "benchmark", n_trials
            seconds = [float(run(code, Path(work, f"{side}0"), *fits)[1]) for side, code in sides.items()]
            show(f"fitting the default recipe on the 14 sets, {n_trials} trials", *seconds)


if __name__ == "__main__":
    main()
