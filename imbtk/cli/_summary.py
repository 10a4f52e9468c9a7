"""The summaries that `train` and `evaluate` print."""

from typing import Any

from imbtk.cli._classes import show_class_settings, show_classes
from imbtk.cli._output import figure, measure_and_sign, say, show_table, span, warn, with_code
from imbtk.cli._segments import show_segments

_KINDS = {"holdout": "Holdout", "test_data": "Test data", "nested_cv": "Nested cross-validation"}
_KINDS |= {"backtest": "All periods"}
_SHOWN = "recall precision specificity g_mean f1 mcc roc_auc average_precision brier flagged_rate"
_SHOWN += " observed_over_expected calibration_slope"
_SYMBOLS = {"ensembler.sensitivity": " (λ)", "ensembler.n_estimators": " (size)", "threshold": " (δ)"}


def show_training(result: Any) -> None:
    data = result.data
    say(f"Data      {data['name']}: {data['n_rows']:,} rows, {data['n_columns']:,} columns used")
    if classes := data.get("classes"):
        say(f"Classes   {data['target']}: {', '.join(f'{label} ({n:,})' for label, n in classes.items())}")
    else:
        fraction = data["n_positive"] / data["n_rows"]
        say(
            f"Positive  {data['target']} = {result.positive_label}: {data['n_positive']:,} rows ({fraction:.1%})"
        )
    trials = f", {'after' if classes else 'best of'} {result.n_trials} trials" * bool(result.n_trials)
    say(f"Recipe    {result.recipe}, for {result.objective}{trials}")
    for key, value in ((k, v) for k, v in result.best_params.items() if not k.startswith("class[")):
        say(f"{'':12}{key}{_SYMBOLS.get(key, '')} = {f'{value:.4g}' if isinstance(value, float) else value}")
    if result.offsets:
        show_class_settings(result)
    if result.model_uri:
        say()
        show_evaluation(result)
    if result.control:
        say(result.control["summary"])
    if result.operating_points:
        _show_trade_off(result.operating_points)
    show_ending(result, with_model=bool(result.model_uri))


def _show_trade_off(points: list[dict[str, Any]]) -> None:
    say()
    say(
        "The same model with its threshold set for other objectives (imbtk rethreshold does that without training):"
    )
    rows = [
        [p["objective"], figure(p["recall"]), figure(p["precision"]), f"{p['flagged_rate']:.2%}"]
        for p in points
    ]
    rows[0][0] += " (this model)"
    show_table(("--objective", "recall", "precision", "flagged"), rows)


def show_ending(result: Any, with_model: bool = False) -> None:
    """Print what follows a command's own tables: segments, weak slices, notes, warnings and where the run is."""
    show_segments(result)
    if result.notes:
        say()
    show_remarks(result)
    say()
    show_run(result, with_model)


def show_run(result: Any, with_model: bool = False) -> None:
    say(f"Run       {result.run_id} in {result.store}")
    if with_model:
        show_model(result)
    say(f"UI        {result.viewer}")


def show_model(result: Any) -> None:
    say(f"Model     {result.model_uri}{f', registered as version {result.version}' * bool(result.version)}")


def show_evaluation(result: Any, stored: dict[str, Any] | None = None) -> None:
    """Print the metrics, and beside them any that were `stored` with the model."""
    evaluation, counts = result.evaluation, result.evaluation["confusion"]
    many = "classes" in evaluation
    positives = "" if many else f", {evaluation['n_positive']:,} positive"
    say(f"{_KINDS[evaluation['kind']]}: {evaluation['n_rows']:,} rows{positives}")
    now, then = _cells(evaluation | {"metrics": result.metrics}), _cells(stored) if stored else {}
    names = dict.fromkeys([evaluation["objective"]["measure"], *(result.metrics if many else _SHOWN.split())])
    rows = [(name, *now[name], *then.get(name, ("-", "-") if stored else ())) for name in names]
    rows[0] = (f"{measure_and_sign(rows[0][0])[0]} (objective)", *rows[0][1:])
    show_table(
        ("metric", "value", "95% interval", *(("in training", "95% interval") if stored else ())), rows
    )
    say()
    if many:
        show_classes(evaluation)
    else:
        tp, fp, fn, tn = (f"{counts[name]:,}" for name in ("tp", "fp", "fn", "tn"))
        show_table(("", "flagged", "not flagged"), [("positive", tp, fn), ("negative", fp, tn)])
    say()
    say(result.summary)


def _cells(evaluation: dict[str, Any]) -> dict[str, tuple[str, str]]:
    values, intervals = dict(evaluation["metrics"]), dict(evaluation["intervals"])
    if own := evaluation.get("objective"):
        values[own["measure"]], intervals[own["measure"]] = own["value"], own["interval"]
    signs = {name: measure_and_sign(name)[1] for name in values}
    return {name: (figure(values[name], sign), span(intervals[name], sign)) for name, sign in signs.items()}


def show_remarks(result: Any) -> None:
    for note in result.notes:
        say(f"Note: {with_code(note)}")
    for warning in result.warnings:
        warn(warning)
