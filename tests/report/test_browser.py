"""Opens the report in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mlflow.artifacts import download_artifacts

import imbtk
from imbtk.report import render
from imbtk.training.validation import profiled

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Lets the host page look into the frame.
    "--allow-file-access-from-files",
]
# MLflow's viewer also shows an artifact in a frame. The report runs no script, so its host does the looking.
HOST = """<!doctype html><meta charset="utf-8"><output></output>
<iframe src="report.html" width="420" height="800"></iframe>
<script>
addEventListener("load", () => {
  const page = frames[0].document, root = page.documentElement;
  document.querySelector("output").textContent = JSON.stringify({
    headline: page.querySelector("h1").innerText,
    widths: [...page.images].map(image => image.naturalWidth),
    scripts: page.scripts.length,
    bars: [...page.querySelectorAll(".bars th")].map(cell => cell.innerText),
    text: root.textContent,
    overflow: root.scrollWidth - root.clientWidth,
  });
});
</script>"""


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return [path, *FLAGS, *["--no-sandbox"] * as_root]


def look_at(chromium, report, tmp_path):
    (tmp_path / "report.html").write_bytes(report)
    (tmp_path / "host.html").write_text(HOST)
    page = [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (tmp_path / "host.html").as_uri()]
    dom = subprocess.run([*chromium, *page], capture_output=True, encoding="utf-8", check=True, timeout=120)
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom.stdout)[1]))


@pytest.mark.system
def test_the_report_renders_and_names_stay_text(chromium, findings, tmp_path):
    files = render(findings)
    seen = look_at(chromium, files["report.html"], tmp_path)

    assert "'<b>詐欺 $x^$' rows" in seen["headline"]
    assert seen["widths"] == [720] * (len(files) - 1)
    assert seen["scripts"] == 0
    assert "<script>" in seen["bars"]
    assert all(name in seen["text"] for name in ("<img src=x>", "$\\frac{年齢$", "</table>"))
    assert seen["overflow"] == 0


@pytest.mark.system
def test_the_monitoring_report_renders_and_names_stay_text(chromium, findings, tmp_path):
    names = {"amount": "<script>", "account_age_days": "$\\frac{年齢$", "hour": "<img src=x>"}
    table = imbtk.demo_table(1200, 1).rename(columns=names).assign(week=np.arange(1200) // 400)
    table.loc[800:, ["<script>", "channel"]] = 1e6, "</table>" + "x" * 200
    model = profiled(findings.model, findings.training, findings.scored)
    result = imbtk.monitor(model, table, every=1, time="week")
    seen = look_at(
        chromium,
        Path(download_artifacts(run_id=result.run_id, artifact_path="report.html")).read_bytes(),
        tmp_path,
    )

    assert (
        "'<script>'" in seen["headline"] and "</table>xxx" in seen["text"] and "<img src=x>" in seen["text"]
    )
    assert (seen["widths"], seen["scripts"], seen["overflow"]) == ([720] * 3, 0, 0)
