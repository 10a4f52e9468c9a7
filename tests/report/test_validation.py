"""The validation report, the plots as figures, and what a notebook shows."""

import html
import re
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError
from imbtk.metrics import Scored
from imbtk.report._reliability import net_benefit
from imbtk.report._shapes import _step_line

PURPOSE = "Sends <i>payments</i> to review."
QUICK = {"trials": 0, "control": False, "report": False}


def payments(seed):
    table = imbtk.demo_table(1500, seed).rename(columns={"channel": "<b>channel"})
    return table.assign(fraud=table["fraud"].map({"yes": "<script>", "no": "no"}))


def text_of(page):
    return html.unescape(" ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S).split()))


@pytest.fixture(scope="module")
def trained(shared_store):
    with shared_store():
        payments(0).to_csv("january.csv", index=False)
        options = {
            "ensembler": "single",
            "learner": "logistic",
            "increasing": "amount",
            "segment": "<b>channel",
        }
        return imbtk.train("january.csv", "fraud", purpose=PURPOSE, **options, **QUICK)


def test_net_benefit_is_that_of_each_thresholds_confusion_matrix():
    rng = np.random.default_rng(0)
    p, weight, thresholds = (
        rng.beta(1, 6, 500).round(2),
        rng.exponential(size=500),
        np.array([0, 0.05, 0.2, 0.5, 0.99]),
    )
    y = 1 * (rng.random(500) < p)
    own, everyone = net_benefit(Scored(y, -p, p, p > 0.3, weight), thresholds)
    prevalence = np.average(y, weights=weight)
    for i, t in enumerate(thresholds):
        (_, fp), (_, tp) = confusion_matrix(y, p > t, sample_weight=weight, normalize="all")
        assert own[i] == pytest.approx(tp - fp * t / (1 - t))
        assert everyone[i] == pytest.approx(prevalence - (1 - prevalence) * t / (1 - t))


@pytest.mark.slow
def test_the_command_writes_one_file_with_the_card_and_every_section(trained, shared_store, capsys):
    with shared_store():
        payments(1).to_csv("march.csv", index=False)
        assert main(["evaluate", trained.model_uri, "march.csv", "--report", "v.html"]) == 0
        page = Path("v.html").read_text("utf-8")
    parts = ["Model card", PURPOSE, trained.model_uri, "never falls when one of these rises: amount"]
    parts += [
        "january.csv : 1,500 rows",
        "march.csv : 1,500 labelled rows",
        "Trained on 20",
        f"numpy {np.__version__}",
    ]
    parts += [
        "Limits",
        "Comparison with training",
        f"{trained.metrics['roc_auc']:.3f}",
        "Observed over expected is",
    ]
    parts += ["calibration slope is", "Decision curve", "Segments"]
    assert re.search(".*".join(map(re.escape, parts)), text_of(page))
    assert page.count("clear gap") == sum(
        gap["clear"] for gap in imbtk.evaluate(trained.model, payments(1)).segment_gaps
    )
    assert "Wrote v.html." in capsys.readouterr().out
    assert not re.search("<script|<i>pay|<b>channel|https?:", page)


def test_true_logs_the_report_with_a_run(trained):
    rows = payments(1)
    result = imbtk.evaluate(trained.model, rows[rows["fraud"] == "no"], report=True, purpose="Another use.")
    text = text_of(mlflow.artifacts.load_text(result.report))
    assert "Another use." in text and PURPOSE not in text and not re.search(r"\b(nan|inf)\b", text)
    run = mlflow.get_run(result.run_id)
    assert (run.info.status, run.data.metrics["test_data_specificity"]) == (
        "FINISHED",
        result.metrics["specificity"],
    )
    for options, reason in ({"report": "v.pdf"}, "an HTML file"), ({"purpose": "x"}, "needs `report=`"):
        with pytest.raises(InputError, match=reason):
            imbtk.evaluate(trained.model, rows, **options)


def test_plots_are_matplotlib_figures(trained):
    assert set(trained.plots()) == {"precision_recall", "roc", "recalls", "calibration"}
    rows = payments(1)
    figure = imbtk.evaluate(trained.model, rows).plots()["decision_curve"]
    assert isinstance(figure, Figure)
    assert figure.axes[0].lines[0].get_ydata()[0] == pytest.approx(100 * (rows["fraud"] != "no").mean())


def test_a_notebook_shows_short_escaped_summaries(trained):
    classifier = imbtk.ImbalancedClassifier(n_trials=0)
    assert "ImbalancedClassifier" in classifier._repr_mimebundle_()["text/html"]
    classifier.model_ = trained.model
    for page in (
        trained._repr_html_(),
        trained.model._repr_html_(),
        classifier._repr_mimebundle_()["text/html"],
    ):
        assert "&lt;script&gt;" in page and "<script" not in page
        assert f"roc_auc {trained.metrics['roc_auc']:.3g}" in text_of(page)
    assert len(repr(trained)) < 400 and trained.model_uri in repr(trained)
    assert len(repr(trained.model)) < 200 and "objective='g_mean'" in repr(trained.model)


def test_an_additive_models_steps_are_drawn_with_the_density_of_its_rows():
    steps = pd.DataFrame(
        {"upper": [10, 20, np.inf], "points": [-1.0, 0.0, 2.0], "fraction": [0.08, 0.84, 0.08]}
    )
    drawn = _step_line(steps, reach=2.0)
    assert drawn["line"] == "M0 75.0V75.0H19.2V50.0H220.8V0.0H240.0" and drawn["density"] == [26.0] * 24
    assert drawn["ticks"] == [(19.2, "10"), (220.8, "20")]

    rows = payments(0).assign(merchant=lambda table: "<u>" + table["merchant"])
    model = imbtk.ImbalancedClassifier("additive", n_trials=0).fit(rows.drop(columns="fraud"), rows["fraud"])
    imbtk.evaluate(model, rows, report="v.html")
    section = Path("v.html").read_text("utf-8").partition('id="shapes"')[2].partition("</section>")[0]
    assert set(map(html.unescape, re.findall("<bdi>(.*?)</bdi>", section))) == set(
        model.model_.shapes()["column"][1:]
    )
    assert "&lt;u&gt;" in section and "<u>" not in section and "nan" not in section


def test_the_card_tells_of_a_refit_after_a_new_threshold(shared_store):
    with shared_store():
        fitted = imbtk.train(
            payments(0), "fraud", ensembler="single", learner="logistic", refit=True, **QUICK
        )
        imbtk.evaluate(imbtk.rethreshold(fitted.model_uri, "f1").model_uri, payments(1), report="refit.html")
        assert "The model learned from all of them." in text_of(Path("refit.html").read_text("utf-8"))
