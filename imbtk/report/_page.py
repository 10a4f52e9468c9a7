"""Puts the report together."""

from html import escape

from imbtk.report._findings import Findings
from imbtk.report._words import headline


def render(findings: Findings) -> dict[str, bytes]:
    text = escape(headline(findings.evaluation, findings.model.positive_label))
    return {"report.html": f"<!doctype html><meta charset=utf-8><h1>{text}</h1>".encode()}
