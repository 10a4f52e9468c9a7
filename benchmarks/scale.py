"""How whole commands grow with the table, and how quick small jobs are. Linux or macOS; see docs/benchmarks.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

IMBTK = [sys.executable, "-m", "imbtk"]


def measure(*command: Any) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = perf_counter()
    process = subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def write_parquet(path: str, n_rows: int, n_columns: int) -> None:
    """1% of the rows are positive, and shifted in three columns."""
    rng = np.random.default_rng(0)
    schema = pa.schema([*((f"x{j}", pa.float32()) for j in range(n_columns)), ("y", pa.int8())])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for _ in range(n_rows // 100_000):
            X, y = rng.standard_normal((n_columns, 100_000), np.float32), rng.random(100_000) < 0.01
            X[:3, y] += 1
            writer.write_table(pa.table([*X, y.astype(np.int8)], schema=schema))


def growth(sizes: list[tuple[int, int]]) -> None:
    print("| rows | columns | train, s | train, MB | predict, s | predict, MB |\n" + "|---" * 6 + "|")
    for number, (n_rows, n_columns) in enumerate(sizes, 1):
        write_parquet("t.parquet", n_rows, n_columns)
        options = (
            "--target",
            "y",
            "--trials",
            0,
            "--no-control",
            "--set",
            "ensembler.max_depth=3",
            "--register",
            "m",
        )
        train = measure(*IMBTK, "train", "t.parquet", *options)
        predict = measure(*IMBTK, "predict", f"models:/m/{number}", "t.parquet", "--output", "p.parquet")
        print(
            f"| {n_rows:,} | {n_columns} | "
            + " | ".join(f"{value:.0f}" for value in (*train, *predict))
            + " |",
            flush=True,
        )


def write_raw(path: str, n_rows: int) -> None:
    """A code with 100,000 values, a text of 12 words out of 20,000, and five numbers. Each tells of the label."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghilmnoprstu"), (20_000, 6))], object)
    said, code = rng.zipf(1.2, (n_rows, 12)) % len(words), rng.integers(100_000, size=n_rows)
    table = pd.DataFrame(rng.standard_normal((n_rows, 5), np.float32)).add_prefix("x")
    risk = table["x0"] + 1.5 * rng.standard_normal(100_000)[code] + 2 * (said % 97 == 50).any(axis=1)
    table.assign(
        code=np.char.add("m", code.astype(str)),
        note=[" ".join(row) for row in words[said]],
        y=risk + rng.logistic(size=n_rows) > 6,
    ).to_parquet(path)


def raw_growth(sizes: list[int]) -> None:
    print("| rows | train, s | train, MB |\n" + "|---" * 3 + "|")
    for n_rows in sizes:
        write_raw("t.parquet", n_rows)
        seconds, peak = measure(*IMBTK, "train", "t.parquet", "--target", "y", "--trials", 0)
        print(f"| {n_rows:,} | {seconds:.0f} | {peak:.0f} |", flush=True)


def clocked(function: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        started = perf_counter()
        result = function(*args, **kwargs)
        spent.append(perf_counter() - started)
        return result

    return call


def small_jobs(bank: Path) -> None:
    commands = [*IMBTK, "--help"], [sys.executable, "-c", "import numpy"]
    ours, numpy = (min(measure(*command)[0] for _ in range(10)) for command in commands)
    print(f"imbtk --help takes {ours / numpy:.2f} times as long as importing NumPy ({ours:.3f} s).")

    import imbtk
    from imbtk import tracking
    from imbtk.api import _outcome

    imbtk.train(bank, "y", trials=1)  # imports are not tracking
    spent: list[float] = []
    for owner, name in (
        (tracking, "open_store"),
        (tracking.Run, "start"),
        (tracking.Run, "log_trial"),
        (_outcome, "publish"),
    ):
        setattr(owner, name, clocked(getattr(owner, name), spent))
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path('new.db').resolve()}"
    for store in ("a new", "an existing"):
        spent.clear()
        started = perf_counter()
        result = imbtk.train(bank, "y")
        whole = perf_counter() - started
        print(
            f"Tracking in {store} store: {sum(spent):.1f} s of a run's {whole:.1f} s ({sum(spent) / whole:.0%})."
        )
    row, times = pd.read_csv(bank, sep=";", nrows=1), []
    for _ in range(200):
        started = perf_counter()
        result.model.predict_frame(row)
        times.append(perf_counter() - started)
    print(f"Predicting one raw row: {1000 * np.median(times):.1f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["small", "growth", "raw"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR"
    )
    arguments = parser.parse_args()
    if "small" in arguments.parts and arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds tables/bank.csv.")
    bank = (arguments.data or Path()).resolve() / "tables" / "bank.csv"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        if "growth" in arguments.parts:
            growth([(100_000, 80), (1_000_000, 80), (1_000_000, 10), (10_000_000, 10)])
        if "raw" in arguments.parts:
            raw_growth([250_000, 500_000, 1_000_000])
        if "small" in arguments.parts:
            small_jobs(bank)


if __name__ == "__main__":
    main()
