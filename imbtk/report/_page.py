"""Puts the report together."""

from base64 import b64encode
from collections import Counter
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from imbtk.core.errors import OPTION
from imbtk.data.cells import percent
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
        page = template("classes.html.jinja").render(class_page_values(findings))
        return {"report.html": page.encode(errors="replace")}
    from imbtk.report._plots import draw_plots  # matplotlib is slow to import

    plots, labels = draw_plots(findings), findings.model.schema.labels
    page = template("report.html.jinja").render(
        run=findings,
        positive=labels.positive,
        negative="any other label" if labels.others == "negative" else labels.negative,
        headline=_words.headline(findings.evaluation, labels.positive),
        remarks=_words.remarks(findings.evaluation),
        guarantee=Guarantee(**findings.model.guarantee) if findings.model.guarantee else None,
        images={name: b64encode(png).decode() for name, png in plots.items()},
        points=operating_points(findings),
        flat_brier=_flat_brier(findings.scored),
        states=Counter(trial["state"] for trial in findings.trials),
        importance=column_importance(findings),
        examples=flagged_examples(findings),
        columns=findings.model.schema.describe(),
        warnings=findings.ordered_warnings,
    )
    files = {f"plots/{name}.png": png for name, png in plots.items()}
    return {"report.html": page.encode(errors="replace"), **files}


def _flat_brier(scored: Scored) -> float:
    """The Brier score of giving every row the share of positives."""
    c = Confusion.of(scored.y, scored.flagged, scored.weight)
    return float((c.tp + c.fn) * (c.fp + c.tn) / (sum(c) ** 2 or float("nan")))


@cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("imbtk.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = _words.aim, _words.figure, _words.measure_name, percent, _words.setting
    environment.filters |= {function.__name__: function for function in words}
    environment.filters |= {
        "counted": _words.count,
        "number": "{:,}".format,
        "split_at_options": OPTION.split,
    }
    environment.globals["zip"] = zip
    return environment.get_template(name)
