"""Sets a model's figures on new rows beside those that were stored with it."""

from typing import Any

from imbtk.core.errors import Note
from imbtk.metrics import ClassEvaluation, Evaluation, Objective
from imbtk.report import figure, measure_name

#: With the objective's own measure, these are watched. The others follow from them.
_WATCHED = ("recall", "precision", "roc_auc", "average_precision", "macro_average_precision")


def stored_notes(stored: dict[str, Any] | None) -> list[Note]:
    """Why the stored figures cannot be set beside new ones as they are."""
    if stored is None:
        return [
            Note("no-stored-metrics", "The model has no stored figures on unseen rows to set these beside.")
        ]
    text = "The model was refitted, so its stored figures describe the procedure, not this very model."
    return [Note("stored-metrics-before-refit", text)] if stored.get("refitted") else []


def outside_stored(stored: dict[str, Any] | None, now: Evaluation | ClassEvaluation) -> dict[str, Note]:
    """For each figure that is outside the stored interval, what to say of it."""
    if stored is None or not now.is_like(stored):
        return {}
    then, found = _figures(stored), {}
    for name, (value, (least, most)) in _figures(vars(now)).items():
        was, (low, high) = then.get(name, (None, (None, None)))
        if low is None or high is None or not (value < low or value > high):
            continue
        chance = " The two intervals overlap, so that may be chance." * (least <= high and most >= low)
        found[name] = Note(
            "outside-stored-interval",
            f"On these rows, {measure_name(name)} is {figure(value)}, {'below' if value < low else 'above'} "
            f"the stored interval of {figure(low)} to {figure(high)} (it was {figure(was)}).{chance}",
        )
    return found


def missed_floor(objective: Objective, now: Evaluation) -> list[Note]:
    if not objective.floor or not now.n_positive or now.intervals[objective.kind][1] >= objective.level:
        return []
    value = figure(now.metrics[objective.kind])
    text = f"These rows clearly miss the model's floor, {objective.text}: its {objective.kind} is {value}."
    return [Note("minimum-missed", text)]


def _figures(evaluation: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each watched figure with its interval. A format-1 model has stored no figure for its objective."""
    metrics, intervals, own = evaluation["metrics"], evaluation["intervals"], evaluation.get("objective")
    names = [name for name in _WATCHED if name in metrics] if own else metrics
    figures = {name: (metrics[name], intervals[name]) for name in names}
    return ({own["measure"]: (own["value"], own["interval"])} if own else {}) | figures
