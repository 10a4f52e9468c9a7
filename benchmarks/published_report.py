"""Turns the saved scores into Markdown tables, and draws both recalls against δ."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from published_experiments import N_RESERVED, Experiment
from published_methods import FULL, PAPER_DELTA, TITLES, Scores
from sklearn.metrics import f1_score, roc_auc_score

#: The share of the reserved majority rows that a derived threshold leaves unflagged.
RESERVED_TNR = 0.88

#: For each experiment and method, the scores of each seed or fold.
Results = dict[Experiment, dict[str, list[Scores]]]


def tables(results: Results) -> str:
    """Every method at its own threshold, and again at a derived one where rows were reserved for that."""
    text = (
        "## At each method's own threshold\n\n"
        f"δ is {PAPER_DELTA}, and the rivals flag a probability above 0.5. "
        "Figures are means ± standard deviations over the seeds or folds.\n\n"
    ) + _table(results, lambda scores: scores.threshold)
    images: Results = {experiment: rows for experiment, rows in results.items() if experiment.image_shape}
    if images:
        text += (
            "\n## At a derived threshold\n\n"
            f"Each model's threshold is the {RESERVED_TNR} quantile of its scores on {N_RESERVED} further "
            "majority images of the training file, on which it is not fitted.\n\n"
        ) + _table(images, derived_threshold)
    return text


def derived_threshold(scores: Scores) -> float:
    return float(np.quantile(scores.reserved, RESERVED_TNR, method="higher"))


def recalls(scores: Scores, threshold: float) -> tuple[float, float]:
    """TPR and TNR."""
    flagged, positive = scores.test > threshold, scores.y_test == 1
    return float(flagged[positive].mean()), float(1 - flagged[~positive].mean())


def draw_recalls(results: Results, path: Path) -> bool:
    """One panel for each experiment for which the paper quotes figures. False if none was run."""
    panels = {item.title: rows[FULL] for item, rows in results.items() if item.quoted and FULL in rows}
    if not panels:
        return False
    n_columns = min(2, len(panels))
    n_rows = math.ceil(len(panels) / n_columns)
    figure = Figure(figsize=(5 * n_columns, 3.2 * n_rows), layout="constrained")
    deltas = np.linspace(-1, 1, 201)[1:-1]
    for place, (title, repeats) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, place, title=title, xlabel="δ", ylabel="recall")
        curves = np.array([[recalls(scores, delta) for delta in deltas] for scores in repeats])
        for curve, label in zip(np.moveaxis(curves, 2, 0), ("minority (TPR)", "majority (TNR)"), strict=True):
            axes.plot(deltas, curve.mean(0), label=label)
            axes.fill_between(deltas, curve.min(0), curve.max(0), alpha=0.15)
        axes.axvline(PAPER_DELTA, color="grey", linestyle=":", label="the paper's δ")
        axes.set(xlim=(-1, 1), ylim=(-0.02, 1.02))
    figure.axes[0].legend()
    figure.supxlabel("Means over the seeds or folds, with their range shaded", fontsize="small")
    figure.savefig(path, dpi=120)
    return True


def _table(results: Results, threshold_of: Callable[[Scores], float]) -> str:
    lines = ["| experiment | method | threshold | TPR | TNR | F1 | G-mean | AUC |", "|---" * 8 + "|"]
    for experiment, rows in results.items():
        for method, repeats in rows.items():
            figures = np.array([_figures(scores, threshold_of(scores)) for scores in repeats])
            failures = sum(scores.failed for scores in repeats)
            note = f" (no model in {failures} of {len(repeats)} fits)" if failures else ""
            cells = [f"{figures[:, 0].mean():.3g}", *map(_mean_and_spread, figures.T[1:])]
            lines.append(f"| {' | '.join([experiment.title, TITLES[method] + note, *cells])} |")
    return "\n".join(lines) + "\n"


def _figures(scores: Scores, threshold: float) -> list[float]:
    tpr, tnr = recalls(scores, threshold)
    f1 = f1_score(scores.y_test, scores.test > threshold, zero_division=0)
    return [threshold, tpr, tnr, f1, math.sqrt(tpr * tnr), roc_auc_score(scores.y_test, scores.test)]


def _mean_and_spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f}" + (f" ± {values.std(ddof=1):.2f}" if len(values) > 1 else "")
