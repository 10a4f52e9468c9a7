"""The model card that training stores, and the validation report that `evaluate` makes of it."""

from datetime import date
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.io import atomic_path
from imbtk.data.schema import Schema
from imbtk.report import Findings, render_validation
from imbtk.runtime.model import Model
from imbtk.runtime.storage import environment
from imbtk.training.datasets import Fitted, TrainingJob


def training_card(job: TrainingJob, fitted: Fitted, real_example: bool) -> dict[str, Any]:
    """A warning can quote the table's values, so without `real_example` only its code is kept."""
    warnings = [str(warning) if real_example else getattr(warning, "code", "") for warning in fitted.warnings]
    facts = _facts(fitted.final, job.dataset.labelled.rows.time)
    return facts | {
        "data": job.describe(),
        "refitted": job.options.refit,
        "warnings": list(dict.fromkeys(warnings)),
    }


def check_report(report: Any, purpose: str | None) -> None:
    if isinstance(report, str | PathLike) and not fspath(report).lower().endswith((".html", ".htm")):
        raise InputError(
            f"`report=` is the name of an HTML file, such as validation.html; got {fspath(report)!r}."
        )
    if purpose is not None and not report:
        raise InputError("`purpose=` is shown in the validation report, so it needs `report=`.")


def validation_report(findings: Findings, report: Any, purpose: str | None, **facts: Any) -> bytes:
    """Make the page, and write it if `report` is a path."""
    facts["purpose"] = findings.model.settings.get("purpose") if purpose is None else purpose
    page = render_validation(findings, _facts(findings.model, findings.scored.time) | facts)
    if isinstance(report, str | PathLike):
        with atomic_path(report) as path:
            path.write_bytes(page)
    return page


def _facts(model: Model, time: np.ndarray | None) -> dict[str, Any]:
    versions = environment(component["distribution"] for component in model.components)
    return {"date": date.today().isoformat(), "period": _period(model.schema, time), "versions": versions}


def _period(schema: Schema, time: np.ndarray | None) -> str | None:
    if time is None or schema.time_column is None:
        return None
    ends = np.array([np.nanmin(time), np.nanmax(time)])
    if schema.time_column.kind == "date":
        return "{:%Y-%m-%d} to {:%Y-%m-%d}".format(*pd.to_datetime(ends, unit="D"))
    return "{:.10g} to {:.10g}".format(*ends)
