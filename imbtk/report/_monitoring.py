"""The monitoring report: one self-contained page."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from imbtk.report._page import template


def render_monitoring(result: Mapping[str, Any]) -> dict[str, bytes]:
    """`report.html`, from the fields of a monitoring result."""
    from imbtk.report._trends import draw_trends  # matplotlib is slow to import

    plots = draw_trends(result["periods"], result["expected"]) if len(result["periods"]) > 1 else {}
    images = {name: b64encode(png).decode() for name, png in plots.items()}
    page = template("monitoring.html.jinja").render(**result, images=images)
    return {"report.html": page.encode(errors="replace")}
