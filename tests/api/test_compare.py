"""Several tables, repeats, what can be left out, the exports and resuming."""

import json
import re
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from sklearn.datasets import make_classification

import imbtk
from imbtk.cli._project import command_line, run, tables
from imbtk.errors import InputError
from imbtk.report._ranks import joined

QUICK = {"trials": 0, "outer_folds": 2, "control": False, "report": False, "jobs": 1, "ensembler": "single"}
QUICK |= {"pinned": {"splitter.n_splits": 2}, "vary": {"learner": ["logistic", "tree"]}}


def table(seed, n_rows=200):
    X, y = make_classification(n_rows, 4, weights=[0.85], random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def children(run_id):
    return mlflow.search_runs(filter_string=f"tags.mlflow.parentRunId = '{run_id}'", output_format="list")


@pytest.mark.slow
def test_the_entry_point_ranks_across_tables_and_exports_them(capsys):
    names = ["=1+1.csv", "a&b_$x$.csv", "plain one.csv"]
    for seed, name in enumerate(names):
        table(seed).to_csv(name, index=False)
    options = (
        "--vary sampler=none,random_under,smote --learner logistic --no-control --export t.tex --export r.svg"
    )
    given = ["--trials", "0", "--outer_folds", "2", "--export", "f.tsv", "--set", "splitter.n_splits=2"]
    assert run(command_line(["compare", "*.csv", *given, "--options", options])) == 0

    out, folds = capsys.readouterr().out, pd.read_csv("f.tsv", sep="\t")
    assert list(folds["table"].unique()) == ["'=1+1.csv", *names[1:]] and len(folds) == 3 * 3 * 2
    means = folds.groupby(["table", "recipe"])["objective"].mean().unstack()
    for recipe, rank in means.rank(axis=1, ascending=False).mean().items():
        assert re.search(rf"\d +{re.escape(recipe)} +{rank:.2f} +{means[recipe].mean():.3f}", out)
    assert "Friedman" in out and "fewer than 7 tables" in out and "y = 1: " in out
    latex = Path("t.tex").read_text()
    assert "\na\\&b\\_\\$x\\$ & " in latex and f"\\mathbf{{{means.iloc[1].max():.3f}}}" in latex
    assert "smote + single(logistic)" in Path("r.svg").read_text()

    parent = mlflow.get_run(re.search(r"Run +(\w+)", out)[1])
    assert parent.info.status == "FINISHED" and 0 < parent.data.metrics["friedman_p_value"] <= 1
    assert sorted(child.data.tags["imbtk.table"] for child in children(parent.info.run_id)) == sorted(
        names * 3
    )
    kept = Path(mlflow.artifacts.download_artifacts(run_id=parent.info.run_id))
    figures = pd.read_csv(kept / "figures.csv", index_col="table")
    assert figures[means.columns].to_numpy() == pytest.approx(means.to_numpy())
    assert len(pd.read_csv(kept / "pairs.csv")) == 3 and (kept / "tables.tex").read_text() == latex
    assert (kept / "critical_difference.png").read_bytes().startswith(b"\x89PNG")

    assert tables("plain one.csv") == ["plain one.csv"] and tables("'plain one.csv' =*") == names[::-2]
    assert tables("sqlite:///my data.db") == ["sqlite:///my data.db"]


@pytest.mark.slow
def test_on_one_table_every_pair_has_an_interval_and_the_figures_are_the_exports_means():
    options = QUICK | {"vary": {"learner": ["logistic", "tree"], "sampler": ["none", "smote"]}}
    result = imbtk.compare(table(0), repeats=2, final_fit=False, objective="average_precision", **options)
    assert result.winner is None and mlflow.get_run(result.run_id).info.status == "FINISHED"
    values = result.folds.pivot(index=["repeat", "fold"], columns="recipe", values="average_precision")
    assert list(values.index) == [(1, 1), (1, 2), (2, 1), (2, 2)] and not values.duplicated().any()
    for entry in result.leaderboard:
        assert entry.value == pytest.approx(values[entry.name].mean()) == entry.metrics["average_precision"]
    assert len({frozenset((pair.first, pair.second)) for pair in result.pairs}) == 6
    for pair in result.pairs:
        gaps = values[pair.first] - values[pair.second]
        assert pair.interval[0] < pair.difference == pytest.approx(gaps.mean())
        assert pair.difference < pair.interval[1] and pair.wins == (gaps > 0).sum()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["tables"][0]["n_folds"] == 4


@pytest.mark.slow
def test_the_advice_on_few_positives_works_in_compare():
    rows, options = table(0), QUICK | {"vary": {"learner": ["logistic"]}}
    (warning,) = imbtk.compare(rows, **options).winner.warnings
    assert "`holdout=False`" in warning and "outer_folds" not in warning
    result = imbtk.compare(rows, holdout=False, repeats=2, **options)
    assert result.winner.evaluation["n_rows"] == result.winner.data["n_training_rows"] == len(rows)
    first = result.folds.query("repeat == 1")
    assert result.winner.metrics["average_precision"] == pytest.approx(first["average_precision"].mean())
    assert "optimistic" in " ".join(result.winner.notes)


@pytest.mark.slow
def test_an_interrupted_comparison_fits_only_what_is_left_and_ends_the_same():
    data, steps = {"first": table(0), "second": table(1)}, []

    def interrupt(stage, done, total):
        if done == 7:  # within the last recipe
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        imbtk.compare(data, progress=interrupt, **QUICK)
    run_id = re.search(r"resume='(\w+)'", stop.value.__notes__[0])[1]
    assert mlflow.get_run(run_id).info.status == "KILLED"
    with pytest.raises(InputError, match="differs from its start: folds"):
        imbtk.compare(data, resume=run_id, repeats=2, **QUICK)
    with pytest.raises(InputError, match="differs from its start: recipe"):
        imbtk.compare(data, resume=run_id, **QUICK | {"control": True})

    resumed = imbtk.compare(data, resume=run_id, progress=lambda _, done, total: steps.append(done), **QUICK)
    unbroken = imbtk.compare(data, **QUICK)
    assert steps == [7, 8] and resumed.run_id == run_id
    assert resumed.folds.equals(unbroken.folds) and resumed.pairs == unbroken.pairs
    assert [t.pairs for t in resumed.tables] == [t.pairs for t in unbroken.tables]
    assert [child.info.status for child in children(run_id)] == ["FINISHED"] * 4


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no table"),
        ([table(0), table(0)], {}, "table 1 and table 2 have the same rows"),
        ({"a": table(0), "b": table(1).drop(columns="y")}, {"target": "y"}, "^b: .*'y'"),
        ([table(0), table(1)], {"target": "y", "register": "m"}, "several tables have none"),
        (table(0), {"final_fit": False, "refit": True}, "`refit=` is for the final fit"),
        (table(0), {"holdout": False, "refit": True}, "leave out `refit=`"),
        (table(0), {"repeats": 0}, "repeats"),
        (table(0), {"repeats": 2, "time": "x0", "target": "y"}, "same folds"),
        (table(0), {"export": "ranks.pdf"}, "only one table"),
        (table(0), {"export": ["a.csv", "b.doc"]}, r"\.tex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_a_run_begins(data, options, message):
    with pytest.raises(InputError, match=message):
        imbtk.compare(data, **QUICK | options)
    assert mlflow.search_runs(output_format="list") == []


@pytest.mark.parametrize(
    ("alike", "bars"),
    [
        ("", ""),
        ("ab bc cd", "ab bc cd"),
        ("ab ac bc cd", "ac cd"),
        ("ab ac ad bc bd cd", "ad"),
        ("ac ad cd", "cd"),
    ],
)
def test_a_bar_joins_only_recipes_of_which_no_two_differ(alike, bars):
    pairs = [{"first": first, "second": second, "within_noise": True} for first, second in alike.split()]
    assert " ".join(map("".join, joined("abcd", pairs))) == bars
