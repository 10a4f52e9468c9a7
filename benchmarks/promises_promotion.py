"""How often `promote` passes a worse model or a better one, and how often labels that are no fair sample are noticed.

    python benchmarks/promises_promotion.py [RUNS]

The label depends on four normal columns. The champion sees two of them, an equal model sees another two that tell as
much, and a better model sees all. Each is fitted once, and each run draws new rows and applies the gates to them.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from promises_table import Check
from scipy.special import expit

import imbtk
from imbtk.data.io import DEFAULT_OPTIONS, read_table
from imbtk.lifecycle.promotion import Criteria, PromotionData
from imbtk.lifecycle.promotion._gates import measured_gates
from imbtk.lifecycle.promotion._paired import PairedScores, score_pair
from imbtk.metrics import Objective
from imbtk.runtime.model import Model

CRITERIA = Criteria((), 0.95, 0.0, 30, allow_new_columns=True, keep_seen_rows=False)
WORSE, BETTER = "A worse model is promoted", "A better model is promoted"
NOTICED, FALSE_ALARM = "A planted fault is noticed", "A warning on unchanged data"
TARGETS = {
    WORSE: {"most": 0.05},
    BETTER: {"least": 0.8},
    NOTICED: {"least": 0.95},
    FALSE_ALARM: {"most": 0.05},
}


def population(rng: np.random.Generator, n: int, drift: float = 0.0, many: bool = False) -> pd.DataFrame:
    """About 4% of the rows are positive. With `many`, the sign of column e tells their class."""
    X = rng.normal(size=(n, 5)) + np.array([drift, 0, 0, 0, 0])
    y = 1 * (rng.random(n) < expit(X @ [1.6, 1.2, 1.2, 0.8, 0] - 5.3))
    return pd.DataFrame(X, columns=list("abcde")).assign(y=y * (1 + (X[:, 4] > 0)) if many else y)


def fitted(rows: pd.DataFrame, columns: str) -> Model:
    classifier = imbtk.ImbalancedClassifier(
        ensembler="single", learner="logistic", n_trials=0, random_state=0, n_jobs=1
    )
    return classifier.fit(rows[list(columns)], rows["y"]).model_


def at_threshold(model: Model, objective: str, rows: pd.DataFrame) -> Model:
    """The model with the threshold that serves the objective on these many rows."""
    ranking = model.scored(model.schema.labelled(rows).rows).ranking()
    threshold = Objective.parse(objective).sweep(ranking).threshold
    profile = replace(model.profile, flagged_rate=float((model.profile.scores > threshold).mean()))
    return replace(model, threshold=threshold, profile=profile)


def paired(
    candidate: Model, champion: Model | None, rows: pd.DataFrame, objective: str = "g_mean"
) -> PairedScores:
    weight = "audit_weight" if "audit_weight" in rows else None
    data = PromotionData(read_table(rows), DEFAULT_OPTIONS, weight)
    return score_pair(data, Objective.parse(objective), candidate, False, champion)


def passes(
    candidate: Model, champion: Model, rows: pd.DataFrame, objective: str = "g_mean", margin: float = 0.0
) -> bool:
    scores, criteria = paired(candidate, champion, rows, objective), replace(CRITERIA, margin=margin)
    return all(
        gate.verdict == "passed"
        for gate in measured_gates(scores, Objective.parse(objective), criteria, False)
    )


def flagged(model: Model, rows: pd.DataFrame) -> np.ndarray:
    return model.predict(rows) != 0


def audited(model: Model, rows: pd.DataFrame, n: int) -> pd.DataFrame:
    worklist = imbtk.predict(model, rows, worklist=True, audit=n, reasons=0)
    return worklist[["audit_weight"]].join(rows)


def checks(runs: int) -> list[Check]:
    rng = np.random.default_rng(0)
    old, large, classes = (
        population(rng, 20_000),
        population(rng, 200_000),
        population(rng, 10_000, many=True),
    )
    champion, equal, better = (fitted(old, columns) for columns in ("ab", "ac", "abcd"))
    noise = fitted(old.assign(y=rng.permutation(old["y"])), "abcd")
    of_classes = fitted(classes, "abe")
    noise_of_classes = fitted(classes.assign(y=rng.permutation(classes["y"])), "abe")
    recall, precision, top = "recall>=0.9", "precision>=0.4", "top=5%"
    tuned = {
        (name, objective): at_threshold(model, objective, large)
        for name, model in {"champion": champion, "equal": equal, "better": better}.items()
        for objective in (recall, precision, "f1", "recall>=0.8", "precision>=0.3")
    }
    found: dict[tuple[str, str], list[float]] = defaultdict(list)

    def note(promise: str, mode: str, outcome: Callable[[], Any], every: int = 1) -> None:
        if run % every == 0:
            found[promise, mode].append(float(bool(outcome())))

    def codes(rows: pd.DataFrame, model: Model = champion) -> list[str]:
        return [text.code for text in paired(model, None, rows).warnings if text.code.startswith("labels-")]

    def under(objective: str, candidate: str, rows: pd.DataFrame, own: str = "", margin: float = 0.0) -> bool:
        return passes(
            tuned[candidate, own or objective], tuned["champion", objective], rows, objective, margin
        )

    def one_run() -> None:
        rows, many = population(rng, 5000), population(rng, 5000, many=True)
        few, drifted, chance = rows.head(1250), population(rng, 5000, drift=0.5), rng.random(len(rows))
        reviewed, uneven = flagged(champion, rows), (rows["y"] == 1) | (chance < 0.3)
        score = champion.predict_frame(rows)["score"]
        blank = rows.assign(y=rows["y"].where(uneven))
        audit, small_audit = audited(champion, rows, 300), audited(tuned["champion", "f1"], rows, 100)

        note(WORSE, "flagged rows alone", lambda: passes(noise, champion, rows[reviewed]))
        note(
            WORSE,
            "rows that another model flagged",
            lambda: passes(noise, champion, rows[flagged(equal, rows)]),
        )
        note(
            WORSE,
            "an audit without its weights",
            lambda: passes(noise, champion, audit.drop(columns="audit_weight")),
        )
        note(WORSE, "an audit, equal models", lambda: passes(equal, champion, audit))
        note(WORSE, "a small audit, equal models, f1", lambda: under("f1", "equal", small_audit))
        note(WORSE, f"an audit, equal models, {top}", lambda: passes(equal, champion, audit, top), 4)
        note(
            WORSE,
            "many classes, flagged rows alone",
            lambda: passes(noise_of_classes, of_classes, many[flagged(of_classes, many)]),
        )
        note(
            WORSE, f"{recall}, a copy at recall 0.8", lambda: under(recall, "champion", few, "recall>=0.8"), 2
        )
        note(
            WORSE,
            f"{recall}, that copy, with a margin",
            lambda: under(recall, "champion", few, "recall>=0.8", 0.02),
            2,
        )
        note(
            WORSE,
            f"{recall}, an equal model at recall 0.8",
            lambda: under(recall, "equal", few, "recall>=0.8"),
            2,
        )
        note(
            WORSE,
            f"{precision}, a copy at precision 0.3",
            lambda: under(precision, "champion", few, "precision>=0.3"),
            2,
        )

        note(BETTER, "all rows", lambda: passes(better, champion, rows), 2)
        note(BETTER, "rows that have drifted", lambda: passes(better, champion, drifted), 2)
        note(
            BETTER,
            "an audit of 1,000 rows, f1",
            lambda: under("f1", "better", audited(tuned["champion", "f1"], rows, 1000)),
            2,
        )
        note(BETTER, recall, lambda: under(recall, "better", rows), 5)
        note(BETTER, precision, lambda: under(precision, "better", rows), 5)
        note(BETTER, top, lambda: passes(better, champion, rows, top), 5)

        note(NOTICED, "labels for flagged rows alone", lambda: codes(rows[reviewed]))
        note(
            NOTICED,
            "labels for the top tenth of them",
            lambda: codes(rows[score > score[reviewed].quantile(0.9)]),
        )
        note(NOTICED, "labels for unflagged rows alone", lambda: codes(rows[~reviewed]))
        note(NOTICED, "30% of negatives labelled, the rest blank", lambda: codes(blank))
        note(NOTICED, "30% of negatives labelled, the rest absent", lambda: codes(rows[uneven]))
        note(
            NOTICED,
            "unreviewed rows recorded as negative",
            lambda: codes(rows.assign(y=rows["y"] * reviewed)),
        )

        note(FALSE_ALARM, "promote, all rows", lambda: codes(rows))
        note(
            FALSE_ALARM,
            "promote, labels for a random 30%",
            lambda: codes(rows.assign(y=rows["y"].where(chance < 0.3))),
        )
        note(FALSE_ALARM, "promote, an audit", lambda: codes(audit))
        note(FALSE_ALARM, "promote, many classes", lambda: codes(many, of_classes))

    for run in range(runs):  # noqa: B007
        one_run()
    return [Check(promise, mode, values, **TARGETS[promise]) for (promise, mode), values in found.items()]


if __name__ == "__main__":
    for check in checks(int(sys.argv[1]) if sys.argv[1:] else 100):
        figure = f"{check.mean:.1%} ± {check.error:.1%} of {len(check.values)}"
        print(f"| {check.promise} | {check.mode} | {figure} | {'met' if check.holds else 'MISSED'} |")
