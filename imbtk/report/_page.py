"""Puts the reports of training, validation, monitoring and backtests together. Each is one self-contained page."""

import math
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from imbtk.core.errors import OPTION
from imbtk.data.cells import counted, percent
from imbtk.metrics import Guarantee
from imbtk.report import _words
from imbtk.report._examples import flagged_examples
from imbtk.report._findings import Findings
from imbtk.report._importance import column_importance, column_reliance
from imbtk.report._operating import operating_points
from imbtk.report._reliability import net_benefit, reliability
from imbtk.report._shapes import shape_drawings

if TYPE_CHECKING:  # Matplotlib is slow to import, so each function that draws imports it
    from matplotlib.figure import Figure


def figures_of(findings: Findings) -> dict[str, "Figure"]:
    """The plots of the training or validation report, by name. A model of many classes has none."""
    if findings.model.schema.labels.classes:
        return {}
    from imbtk.report._plots import draw_plots

    return draw_plots(findings)


def render(findings: Findings) -> dict[str, bytes]:
    """The files of the training report: `report.html`, which needs no other, and `plots/NAME.png` for each plot."""
    values = _shared_values(findings) | {"states": Counter(trial["state"] for trial in findings.trials)}
    if values["many_classes"]:
        return _page("classes.html.jinja", {}, **values, reliance=column_reliance(findings.model))
    plots = _as_png(figures_of(findings))
    values |= {"points": operating_points(findings), "importance": column_importance(findings)}
    page = _page("report.html.jinja", plots, **values, examples=flagged_examples(findings))
    return page | {f"plots/{name}.png": png for name, png in plots.items()}


def render_validation(findings: Findings, facts: dict[str, Any]) -> bytes:
    """The validation report. `facts` are what the model card says of this validation."""
    model, values, plots = findings.model, _shared_values(findings), _as_png(figures_of(findings))
    values["warnings"] += [f"In training: {warning}" for warning in model.card.get("warnings", ())]
    if not values["many_classes"]:
        facts = facts | {"probability": float(model.calibration.probability(np.array(model.threshold)))}
    if "decision_curve" in plots:
        round_numbers = np.outer(10.0 ** np.arange(-6, 0), [1, 2, 5]).ravel()
        thresholds = round_numbers[round_numbers <= findings.highest_threshold][-5:]
        values["benefits"] = thresholds, *net_benefit(findings.scored, thresholds)
    return _page("validation.html.jinja", plots, **values, facts=facts)["report.html"]


def _shared_values(findings: Findings) -> dict[str, Any]:
    """What `sections.html.jinja` shows."""
    model, labels = findings.model, findings.model.schema.labels
    return {
        "run": findings,
        "many_classes": bool(labels.classes),
        "positive": labels.positive,
        "negative": "any other label" if labels.others == "negative" else labels.negative,
        "headline": _words.headline(findings.evaluation, labels.positive),
        "remarks": _words.remarks(findings.evaluation),
        "guarantee": Guarantee(**model.guarantee) if model.guarantee else None,
        "bins": reliability(findings.scored) if labels.classes else None,
        "shapes": shape_drawings(model),
        # The first warning is repeated at the top, and a leak makes every metric doubtful.
        "warnings": sorted(
            dict.fromkeys(findings.warnings), key=lambda warning: "likely leak" not in warning
        ),
    }


def render_monitoring(result: Mapping[str, Any]) -> dict[str, bytes]:
    """`report.html`, from the fields of a monitoring result."""
    from imbtk.report._plots import draw_trends

    plots = draw_trends(result["periods"], result["expected"]) if len(result["periods"]) > 1 else {}
    return _page("monitoring.html.jinja", _as_png(plots), **result)


def render_backtest(result: Mapping[str, Any]) -> dict[str, bytes]:
    """`report.html`, from the fields of a backtest's result."""
    from imbtk.report._plots import draw_backtest

    return _page("backtest.html.jinja", _as_png(draw_backtest(result["periods"], result["decay"])), **result)


def _as_png(figures: Mapping[str, "Figure"]) -> dict[str, bytes]:
    from imbtk.report._drawing import png

    return {name: png(figure) for name, figure in figures.items()}


def _page(template: str, plots: Mapping[str, bytes], /, **values: Any) -> dict[str, bytes]:
    images = {name: b64encode(png).decode() for name, png in plots.items()}
    page = _environment().get_template(template).render(values, images=images)
    return {"report.html": page.encode(errors="replace")}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("imbtk.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is rendered once, so optimizing it costs more than it saves
    )
    words = (
        _words.aim,
        _words.ends,
        _words.figure,
        _words.heading,
        _words.measure_name,
        _words.setting,
        counted,
        percent,
    )
    environment.filters |= {function.__name__: function for function in words}
    environment.filters |= {"number": "{:,}".format, "split_at_options": OPTION.split}
    environment.globals["zip"], environment.tests["nan"] = zip, math.isnan
    return environment
