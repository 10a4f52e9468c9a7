"""Times the reading of a mixed CSV against `pandas.read_csv`: python benchmarks/reading.py [--rows N]."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from imbtk.data.io import read_table
from imbtk.data.schema import read_training


def mixed_table(n_rows: int) -> pd.DataFrame:
    """An id, numbers with and without gaps, categories, quoted text, a date and a label."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2022-01-01", periods=900).strftime("%Y-%m-%d").to_numpy()
    return pd.DataFrame(
        {
            "payment_id": np.char.add("P", rng.permutation(n_rows).astype(str)),
            "amount": rng.lognormal(4, 1, n_rows).round(2),
            "distance": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "ratio": rng.random(n_rows).round(4),
            "items": rng.poisson(3, n_rows),
            "age": rng.integers(18, 90, n_rows),
            "country": rng.choice(["DE", "FR", "NO", "PL", "US", ""], n_rows),
            "merchant": rng.choice([f"Shop {i}, Inc." for i in range(2000)], n_rows),
            "online": rng.random(n_rows) < 0.4,
            "day": rng.choice(days, n_rows),
            "fraud": np.where(rng.random(n_rows) < 0.01, "yes", "no"),
        }
    )


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    readers = {"pandas.read_csv": pd.read_csv, "read_table": read_table, "read_training": read_training}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mixed.csv"
        mixed_table(args.rows).to_csv(path, index=False)
        print(f"{args.rows:,} rows, {path.stat().st_size / 1e6:.0f} MB; the least of {args.repeats} times")
        # In turns, so that a busy spell slows them all.
        times = [[seconds(read, path) for read in readers.values()] for _ in range(args.repeats)]
    least = np.min(times, axis=0)
    for name, taken in zip(readers, least, strict=True):
        print(f"{name:16} {taken:6.2f} s  {taken / least[0]:5.2f} times pandas")


if __name__ == "__main__":
    main()
