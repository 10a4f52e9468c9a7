"""The additive model beside InterpretML's explainable boosting machine (EBM), on credit, bank and the 14 numeric sets.

Both get the same rows and one thread. The EBM has its defaults, but no interactions. It needs `pip install
interpret-core`. Its results are kept in the output folder, because it is slow: delete that file to fit it again.
"""

import argparse
import json
import os
import time
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import imbtk


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    credit = pd.read_csv(folder / "tables" / "credit.csv.gz").drop(columns="ID")
    yield "credit", credit, credit.pop("default.payment.next.month")
    bank = pd.read_csv(folder / "tables" / "bank.csv", sep=";")
    yield "bank", bank, (bank.pop("y") == "yes").astype(int)
    for path in sorted((folder / "benchmark").glob("*.csv.gz")):
        table = pd.read_csv(path)
        yield path.name.removesuffix(".csv.gz"), table, (table.pop("target") == 1).astype(int)


def additive() -> Any:
    return imbtk.ImbalancedClassifier(ensembler="additive", n_jobs=1, random_state=0)


def ebm() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(interactions=0, n_jobs=1)


def measure(model: Any, X: pd.DataFrame, y: pd.Series, train: Any, test: Any) -> list[float]:
    """The AUC on the test rows, and the CPU seconds of the fit."""
    started = time.process_time()
    model.fit(X.iloc[train], y.iloc[train])
    seconds = time.process_time() - started
    return [roc_auc_score(y.iloc[test], model.predict_proba(X.iloc[test])[:, 1]), seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--folds",
        type=int,
        default=1,
        choices=range(1, 6),
        help="how many of each table's five folds are scored",
    )
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--output", type=Path, default=Path(__file__).parent / "results")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds benchmark/ and tables/.")
    arguments.output.mkdir(parents=True, exist_ok=True)
    path = arguments.output / f"ebm-{version('interpret-core')}.json"
    kept, rows = json.loads(path.read_text()) if path.exists() else {}, []

    demo = imbtk.demo_table(500)
    additive().fit(demo, demo.pop("fraud"))  # imports and compiling are not timed, for either method
    for name, X, y in tables(arguments.data):
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
        for fold, parts in enumerate(islice(folds, arguments.folds)):
            if (key := f"{name} {fold}") not in kept:
                kept[key] = measure(ebm(), X, y, *parts)
                path.write_text(json.dumps(kept))
            rows.append([name, *measure(additive(), X, y, *parts), *kept[key]])

    columns = ["table", "additive AUC", "additive seconds", "EBM AUC", "EBM seconds"]
    results = pd.DataFrame(rows, columns=columns).groupby("table", sort=False).mean()
    lead = results["additive AUC"] - results["EBM AUC"]
    ratio = results["additive seconds"].sum() / results["EBM seconds"].sum()
    results.loc["mean"] = results.mean()
    print(results.round(4).to_string())
    print(
        f"Additive minus EBM: {lead.mean():+.4f} AUC (standard error {lead.sem():.4f}), in {ratio:.3f} of its time."
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
