"""Puts the reports of training, monitoring and backtests together. Each is one self-contained page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from imbtk.core.errors import OPTION
from imbtk.data.cells import counted, percent
from imbtk.metrics import Confusion, Guarantee, Scored
from imbtk.report import _words
from imbtk.report._classes import class_page_values
from imbtk.report._examples import flagged_examples
from imbtk.report._findings import Findings
from imbtk.report._importance import column_importance
from imbtk.report._operating import operating_points


def render(findings: Findings) -> dict[str, bytes]:
    """The files of the report: `report.html`, which needs no other, and `plots/NAME.png` for each plot."""
    if findings.model.schema.labels.classes:
        return _page("classes.html.jinja", {}, **class_page_values(findings))
    from imbtk.report._plots import draw_plots  # matplotlib is slow to import

    plots, labels = draw_plots(findings), findings.model.schema.labels
    page = _page(
        "report.html.jinja",
        plots,
        run=findings,
        positive=labels.positive,
        negative="any other label" if labels.others == "negative" else labels.negative,
        headline=_words.headline(findings.evaluation, labels.positive),
        remarks=_words.remarks(findings.evaluation),
        guarantee=Guarantee(**findings.model.guarantee) if findings.model.guarantee else None,
        points=operating_points(findings),
        flat_brier=_flat_brier(findings.scored),
        states=Counter(trial["state"] for trial in findings.trials),
        importance=column_importance(findings),
        examples=flagged_examples(findings),
        columns=findings.model.schema.describe(),
        warnings=findings.ordered_warnings,
    )
    return page | {f"plots/{name}.png": png for name, png in plots.items()}


def render_monitoring(result: Mapping[str, Any]) -> dict[str, bytes]:
    """`report.html`, from the fields of a monitoring result."""
    from imbtk.report._plots import draw_trends  # matplotlib is slow to import

    plots = draw_trends(result["periods"], result["expected"]) if len(result["periods"]) > 1 else {}
    return _page("monitoring.html.jinja", plots, **result)


def render_backtest(result: Mapping[str, Any]) -> dict[str, bytes]:
    """`report.html`, from the fields of a backtest's result."""
    from imbtk.report._plots import draw_backtest  # matplotlib is slow to import

    return _page("backtest.html.jinja", draw_backtest(result["periods"], result["decay"]), **result)


def _page(template: str, plots: Mapping[str, bytes], /, **values: Any) -> dict[str, bytes]:
    images = {name: b64encode(png).decode() for name, png in plots.items()}
    page = _environment().get_template(template).render(values, images=images)
    return {"report.html": page.encode(errors="replace")}


def _flat_brier(scored: Scored) -> float:
    """The Brier score of giving every row the share of positives."""
    c = Confusion.of(scored.y, scored.flagged, scored.weight)
    return float((c.tp + c.fn) * (c.fp + c.tn) / (sum(c) ** 2 or float("nan")))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("imbtk.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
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
    environment.globals["zip"] = zip
    return environment
