import re
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from imbtk.metrics import Evaluation, Objective, Ranking, Scored
from imbtk.report import render, training_curves
from imbtk.report._operating import operating_points
from imbtk.report._reliability import reliability
from imbtk.runtime.nodes import Blend, Link, LogOdds, chain

# A missing glyph, or a division by zero, would reach the user as a warning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def text_of(files):
    return " ".join(
        re.sub(r"<style>.*?</style>|<[^>]*>", " ", files["report.html"].decode(), flags=re.S).split()
    )


@pytest.fixture(scope="module")
def warned(findings):
    return replace(findings, notes=["A note."], warnings=["Odd. Use `drop=` <i>.", "'x' is a likely leak."])


@pytest.fixture(scope="module")
def files(warned):
    return render(warned)


def test_sections_come_in_order(files):
    parts = (
        *("Finds", "beat the baseline", "likely leak", "Precision and recall", "ROC.", "Both recalls"),
        *(
            "Other operating points",
            "Predicted and observed",
            "Confusion matrix",
            "3 trials",
            "What mattered",
        ),
        *("Which columns matter", "Warnings and notes", "Odd. Use drop &lt;i&gt;.", "A note."),
    )
    places = [text_of(files).index(part) for part in parts]
    assert places == sorted(places)


def test_plots_are_files_and_the_page_needs_none(files):
    names = "precision_recall", "roc", "recalls", "calibration", "study"
    assert set(files) == {"report.html", *(f"plots/{name}.png" for name in names)}
    assert all(files[f"plots/{name}.png"].startswith(b"\x89PNG") for name in names)
    links = re.findall(r'(?:src|href)="(.{5})', files["report.html"].decode())
    assert links.count("data:") == len(names)
    assert all(link.startswith(("data:", "#")) for link in links)


def test_the_same_findings_give_the_same_files_whatever_the_users_settings(warned, files):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert render(warned) == files
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.system
def test_importing_loads_no_matplotlib():
    code = "import sys, imbtk.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_other_thresholds_ignore_the_unseen_rows(findings):
    flipped = replace(findings, scored=replace(findings.scored, y=1 - findings.scored.y))
    points, others = operating_points(findings), operating_points(flipped)
    assert [p.threshold for p in points] == [p.threshold for p in others]
    assert points[0].rates["recall"] == pytest.approx(findings.evaluation.metrics["recall"])


def test_thresholds_of_a_long_table_are_those_of_the_full_sweep(findings):
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < 0.01
    ranking = Ranking.of(y, np.tanh(y + rng.normal(size=len(y)) / 3))
    for point in operating_points(replace(findings, model=replace(findings.model, out_of_fold=ranking)))[1:]:
        slack = 1e-3 if point.objective.startswith("top") else 0
        assert abs(point.threshold - Objective.parse(point.objective).sweep(ranking).threshold) <= slack


def test_true_probabilities_lie_on_the_diagonal():
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 6, 100_000)
    bins = reliability(Scored((rng.random(len(p)) < p).astype(int), p, p, p > 0.5))
    assert ((bins.low < bins.predicted) & (bins.predicted < bins.high)).mean() >= 0.8
    assert np.abs(bins.predicted - bins.observed).max() < 0.02


def test_nested_reports_say_which_figures_are_optimistic(findings):
    scored = replace(findings.scored, score=findings.scored.probability)
    evaluation = replace(findings.evaluation, kind="nested_cv")
    text = text_of(render(replace(findings, evaluation=evaluation, scored=scored, rows=None)))
    assert "out-of-fold scores (optimistic)" in text
    assert "The model has seen these rows" in text


def test_a_blend_shows_its_members(findings):
    model = findings.model
    member = chain(model.scorer, LogOdds(model.calibration))
    blend = chain(Blend([member] * 2, [0.25, 0.75], names=["light", "heavy"]), Link("logistic"))
    assert "heavy 75% light 25%" in text_of(render(replace(findings, model=replace(model, scorer=blend))))


ODD_ROWS = {
    "no positives": lambda s: s.take(s.y == 0),
    "one positive row": lambda s: s.take(np.flatnonzero(s.y == 1)[:1]),
    "constant, none flagged": lambda s: replace(
        s, score=0 * s.score, probability=0 * s.score, flagged=np.zeros_like(s.flagged)
    ),
    "positives weigh nothing": lambda s: replace(s, weight=2.5 * (s.y == 0)),
    "nothing has weight": lambda s: replace(s, weight=0 * s.score),
}


@pytest.mark.parametrize("case", ODD_ROWS)
def test_odd_rows_still_give_a_report(findings, case):
    scored = ODD_ROWS[case](findings.scored)
    with np.errstate(invalid="ignore"):
        evaluation = Evaluation.of("test_data", scored)
    failed = [trial | {"state": "failed", "value": None} for trial in findings.trials]
    odd = replace(
        findings,
        data_name="not-utf8-\udcff.csv",
        scored=scored,
        evaluation=evaluation,
        trials=failed if scored.weight is None else [],
        importances={"ensembler.sensitivity": 0.0},
        control=None,
    )
    assert not re.search(r"\b(nan|inf|None)\b", text_of(render(odd)))


@pytest.mark.parametrize("per_member", [False, True])
def test_the_autoencoders_curves(fit_findings, findings, noise, per_member):
    pytest.importorskip("torch")
    pinned = {"extractor.n_steps": 4, "extractor.per_member": per_member, "ensembler.n_estimators": 2}
    run = fit_findings(*noise, extractor="divergence_autoencoder", pinned=pinned)
    assert {name: len(c) for name, c in training_curves(run.model).items()} == {
        "reconstruction": 4,
        "divergence": 4,
    }
    assert training_curves(findings.model) == {}
    if per_member:
        assert {"plots/reconstruction.png", "plots/divergence.png"} <= set(render(run))
