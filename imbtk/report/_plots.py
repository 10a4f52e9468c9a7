"""The plots of the reports of training, validation, monitoring and backtests."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from imbtk.metrics import RATES, Confusion, Ranking
from imbtk.report._drawing import BLUE, GREY, INK, ORANGE, house_style, new_axes, with_legend
from imbtk.report._findings import Findings, training_curves
from imbtk.report._reliability import net_benefit, reliability
from imbtk.report._words import measure_name

_MOST_POINTS = 1000
_FRACTIONS = (-0.02, 1.02)
_TITLES = {"flagged_rate": "Rows flagged", "precision": "Precision", "recall": "Recall"}
_MOST_MARKED = 60


def draw_plots(findings: Findings) -> dict[str, Figure]:
    """Each plot that the findings can fill, by name."""
    with house_style(), np.errstate(invalid="ignore", divide="ignore"):
        plots: dict[str, Axes] = {}
        scored = findings.scored
        ranking = scored.ranking()
        if ranking.positives.sum() > 0 and ranking.negatives.sum() > 0:
            curve, point = _thinned(ranking), scored.confusion()
            plots |= {"precision_recall": _precision_recall(curve, point), "roc": _roc(curve, point)}
        plots["calibration"] = _calibration(findings)
        if findings.out_of_fold is None:  # a validation report
            plots |= {"decision_curve": _decision_curve(findings)} if "roc" in plots else {}
            return {name: with_legend(axes) for name, axes in plots.items()}
        plots["recalls"] = _recalls(
            findings.model.out_of_fold if findings.nested else ranking, findings.model.threshold
        )
        if len(findings.trials) > 1 and findings.complete_trials:
            plots["study"] = _study(findings)
        for name, values in training_curves(findings.model).items():
            plots[name] = new_axes("Training step", name.capitalize())
            plots[name].plot(values, color=BLUE, linewidth=1.2, label="Value in each batch")
        return {name: with_legend(axes) for name, axes in plots.items()}


def _thinned(ranking: Ranking) -> Confusion:
    """The confusion at a bounded number of thresholds, spread along both classes."""
    c = ranking.confusions()
    if len(c.tp) <= _MOST_POINTS:
        return c
    marks = np.linspace(0, 1, _MOST_POINTS)
    steps = np.searchsorted(c.tp, marks * c.tp[-1])
    kept = np.concatenate([steps, steps - 1, np.searchsorted(c.fp, marks * c.fp[-1]), [1]])
    kept = np.unique(np.clip(kept, 0, len(c.tp) - 1))
    return Confusion(*(counts[kept] for counts in c))


def _mark(axes: Axes, x: Any, y: Any) -> None:
    axes.plot(x, y, "o", color=ORANGE, markersize=9, mec="white", clip_on=False, label="This model")
    axes.set(xlim=_FRACTIONS, ylim=_FRACTIONS)


def _precision_recall(curve: Confusion, point: Confusion) -> Axes:
    axes = new_axes("Recall: positives found", "Precision: flags that are right", "xy")
    recall, precision = RATES["recall"](curve), RATES["precision"](curve)
    precision[0] = precision[1]
    axes.plot(recall, precision, color=BLUE, drawstyle="steps-pre", label="All thresholds")
    axes.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1, label="Guessing")
    _mark(axes, RATES["recall"](point), RATES["precision"](point))
    return axes


def _roc(curve: Confusion, point: Confusion) -> Axes:
    axes = new_axes("Negatives flagged by mistake", "Recall: positives found", "xy")
    axes.plot(1 - RATES["specificity"](curve), RATES["recall"](curve), color=BLUE, label="All thresholds")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="Guessing")
    _mark(axes, 1 - RATES["specificity"](point), RATES["recall"](point))
    return axes


def _recalls(ranking: Ranking, threshold: float) -> Axes:
    axes = new_axes("Threshold δ on the score", "Recall of each class", "y")
    low, high = min(ranking.scores[-1], threshold), max(ranking.scores[0], threshold)
    margin = 0.03 * (high - low) or 0.05
    thresholds = np.linspace(low - margin, high + margin, _MOST_POINTS)
    c = ranking.confusion_at(thresholds)
    axes.plot(thresholds, RATES["recall"](c), color=BLUE, label="Positives found")
    axes.plot(thresholds, RATES["specificity"](c), color=INK, linewidth=1.2, label="Negatives not flagged")
    axes.axvline(threshold, color=ORANGE, linestyle="--", label="δ")
    axes.set(ylim=_FRACTIONS)
    return axes


def _calibration(findings: Findings) -> Axes:
    axes = new_axes("Predicted probability", "Fraction that is positive", "xy")
    bins = reliability(findings.scored)
    top = min(1.0, 1.1 * np.max([*bins.high, *bins.predicted, 1e-6]))
    axes.vlines(bins.predicted, bins.low, bins.high, color=BLUE, alpha=0.35, linewidth=3)
    axes.plot(bins.predicted, bins.observed, "o", color=BLUE, label="Groups of rows")
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1, label="Perfect")
    axes.set(xlim=np.multiply(top, _FRACTIONS), ylim=np.multiply(top, _FRACTIONS))
    return axes


def _decision_curve(findings: Findings) -> Axes:
    axes, scored = new_axes("Threshold probability", "Net benefit for every 100 rows", "x"), findings.scored
    thresholds = np.linspace(0, findings.highest_threshold, 200)
    own, everyone = (100 * benefit for benefit in net_benefit(scored, thresholds))
    axes.plot(thresholds, own, color=BLUE, label="The model", zorder=3)
    axes.plot(thresholds, everyone, color=ORANGE, linewidth=1.2, label="Flag every row")
    axes.axhline(0, color=INK, linewidth=1, label="Flag none")
    axes.set(
        xlim=(0, thresholds[-1]),
        ylim=(max(min(own.min(), -0.15 * everyone[0]), -everyone[0]), 1.05 * everyone[0]),
    )
    return axes


def _study(findings: Findings) -> Axes:
    by_selection_score = findings.complete_trials[0].get("merit") is not None
    axes = new_axes(
        "Trial",
        f"{'Selection score' if by_selection_score else measure_name(findings.objective.measure)}, out of fold",
    )
    keys = "number", "merit" if by_selection_score else "value"
    numbers, values = ([trial[key] for trial in findings.complete_trials] for key in keys)
    best = np.maximum.accumulate(values)
    last = max(trial["number"] for trial in findings.trials)
    axes.plot(numbers, values, "o", color=BLUE, markersize=5, label="Complete", zorder=3)
    axes.plot([*numbers, last], [*best, best[-1]], color=ORANGE, drawstyle="steps-post", label="Best so far")
    if stopped := [trial["number"] for trial in findings.trials if trial["state"] != "complete"]:
        # These have no value, so they sit by the axis.
        along_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform()}
        axes.plot(stopped, [0.03] * len(stopped), "x", color=GREY, label="Stopped", **along_axis)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.margins(y=0.12)
    return axes


def draw_trends(periods: Sequence[Mapping[str, Any]], expected: Mapping[str, float]) -> dict[str, Figure]:
    with house_style():
        return {name: with_legend(_trend(periods, name, expected.get(name))) for name in _TITLES}


def _trend(periods: Sequence[Mapping[str, Any]], name: str, expected: float | None) -> Axes:
    axes = new_axes("Period", _TITLES[name], "y")
    line: dict[str, Any] = {"marker": "o" if len(periods) <= _MOST_MARKED else "", "markersize": 4}
    label = "Now" if name == "flagged_rate" else "Estimated"
    axes.plot([period["estimated"][name] for period in periods], color=BLUE, label=label, **line)
    if name != "flagged_rate" and any(period["metrics"] for period in periods):
        real = [(period["metrics"] or {}).get(name, np.nan) for period in periods]
        axes.plot(real, color=ORANGE, label="Labelled", **line)
    if expected is not None:
        axes.axhline(expected, color=GREY, linestyle="--", linewidth=1, label="In training")
    axes.set_ylim(0, min(1.02, 1.15 * axes.get_ylim()[1]))
    return _with_period_names(axes, periods)


def draw_backtest(
    periods: Sequence[Mapping[str, Any]], decay: Sequence[Mapping[str, Any]]
) -> dict[str, Figure]:
    measure, plots = periods[0]["objective"]["measure"], {}
    line: dict[str, Any] = {"marker": "o" if len(periods) <= _MOST_MARKED else "", "markersize": 4}
    with house_style():
        for name in periods[0]["not_retrained"]:
            axes = new_axes("Period", measure_name(name))
            own = [
                [p["objective"]["value"], *p["objective"]["interval"]]
                if name == measure
                else [p["metrics"][name], *p["intervals"][name]]
                for p in periods
            ]
            axes.plot(
                [p["not_retrained"][name] for p in periods], color=ORANGE, label="Not retrained", **line
            )
            _banded(axes, range(len(periods)), own, "Retrained each period", line)
            plots[name] = with_legend(_with_period_names(axes, periods))
        if decay:
            axes = new_axes("Periods since training", "Loss")
            axes.axhline(0, color=GREY, linewidth=1)
            losses = [[0, 0, 0], *([each["retrained"] - each["value"], *each["interval"]] for each in decay)]
            ages = [0, *(each["age"] for each in decay)]
            _banded(axes, ages, losses, f"Loss of {measure_name(measure)}", line)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            plots["decay"] = with_legend(axes)
    return plots


def _banded(axes: Axes, x: Sequence[int], values: Sequence[Any], label: str, line: Mapping[str, Any]) -> None:
    """Each of the `values` is a metric and the ends of its interval."""
    value, low, high = np.transpose(values)
    axes.plot(x, value, color=BLUE, label=label, **line)
    axes.fill_between(x, low, high, color=BLUE, alpha=0.15, linewidth=0)


def _with_period_names(axes: Axes, periods: Sequence[Mapping[str, Any]]) -> Axes:
    names = dict(enumerate(period["period"] for period in periods))
    axes.xaxis.set_major_locator(MaxNLocator(max(2, 36 // (len(names[0]) + 2)), integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: names.get(at, "")))
    return axes
