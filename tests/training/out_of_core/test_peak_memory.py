"""A process that is given `--memory 1GB` stays below it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

# The peak that the system reports for a new process would include that of the process which started it.
TRAIN = """
import re, sys, imbtk
imbtk.train("rows.parquet", target="y", drop=sys.argv[1:], memory="1GB", jobs=2, trials=0, control=False,
            report=False, ensembler="single", learner="logistic", pinned={"splitter.n_splits": 2})
print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""


def numbers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.02
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns)) + y[:, None] / 4).add_prefix("x").assign(y=y)


def with_notes(n_rows, n_blank, n_distinct):
    """Each note has 2 kB."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijk"), (20_000, 6))], object)
    notes = [" ".join(words[own]) for own in rng.zipf(1.1, (n_distinct, 290)) % len(words)]
    codes = np.where(np.arange(n_rows) < n_blank, -1, np.arange(n_rows) % n_distinct)
    return numbers(n_rows, 3).assign(note=pd.Categorical.from_codes(codes, notes))


@pytest.mark.system
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
@pytest.mark.parametrize(
    ("make", "dropped"),
    [
        (lambda: with_notes(20_000, 0, 20_000), []),
        (lambda: numbers(140_000, 200), []),
        (lambda: with_notes(300_000, 20_000, 50), ["note"]),
    ],
    ids=["long text", "200 columns", "dropped notes that begin late"],
)
def test_the_limit_holds(make, dropped):
    make().to_parquet("rows.parquet", store_schema=False)  # The notes are then read as plain text.
    done = subprocess.run([sys.executable, "-c", TRAIN, *dropped], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    peak = int(done.stdout.split()[-1]) * 1024
    print(f"The peak was {peak / 1e6:.0f} MB.")
    assert peak < 10**9
