"""What three directions cost on credit: the default model's AUC with and without them, on five folds."""

import argparse
import os
import warnings
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score

from imbtk import ImbalancedClassifier

DIRECTIONS = {"increasing": ["PAY_0"], "decreasing": ["PAY_AMT1", "LIMIT_BAL"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trials", type=int, default=0)
    add("--ensembler")
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds tables/.")
    X = pd.read_csv(arguments.data / "tables" / "credit.csv.gz", index_col="ID")
    y, folds, areas = (
        X.pop("default.payment.next.month"),
        StratifiedKFold(5, shuffle=True, random_state=0),
        {},
    )
    for name, directions in (("free", {}), ("directed", DIRECTIONS)):
        model = ImbalancedClassifier(
            arguments.ensembler, n_trials=arguments.trials, random_state=0, **directions
        )
        areas[name] = cross_val_score(model, X, y, cv=folds, scoring="roc_auc", error_score="raise")
    table = pd.DataFrame(areas).assign(cost=areas["free"] - areas["directed"])
    print(pd.concat([table, table.agg(["mean", "sem"])]).round(4).to_string())


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
