"""The tables that are printed for a model of many classes."""

from typing import Any

from imbtk.cli._output import figure, say, show_table, span

#: A wider confusion matrix would wrap, so only the report and the JSON have it.
_MOST_IN_MATRIX = 15


def show_classes(evaluation: dict[str, Any]) -> None:
    classes, names = evaluation["classes"], ("recall", "precision")
    show_table(
        ("class", "rows", "recall", "95% interval", "precision", "95% interval", "avg. precision"),
        [
            (
                each["label"],
                f"{each['n_rows']:,}",
                *(text for name in names for text in (figure(each[name]), span(each["intervals"][name]))),
                figure(each["average_precision"]),
            )
            for each in classes
        ],
    )
    if len(classes) <= _MOST_IN_MATRIX:
        say()
        labels = [str(each["label"]) for each in classes]
        lines = zip(labels, evaluation["confusion"], strict=True)
        show_table(
            ("true \\ predicted", *labels), [(label, *(f"{n:,}" for n in line)) for label, line in lines]
        )


def show_class_settings(result: Any) -> None:
    """Print a line for each class, with its offset and the parameters of its own model."""
    own: dict[Any, dict[str, Any]] = {label: {} for label in result.offsets}
    for label, params in own.items():
        prefix = f"class[{label}]."
        params |= {k.removeprefix(prefix): v for k, v in result.best_params.items() if k.startswith(prefix)}
    keys = list(dict.fromkeys(key for params in own.values() for key in params))
    lines = [(label, offset, *map(own[label].get, keys)) for label, offset in result.offsets.items()]
    say()
    show_table(
        ("class", "offset", *(key.partition(".")[2] for key in keys)),
        [
            (line[0], *(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in line[1:]))
            for line in lines
        ],
    )


def show_monitored_classes(classes: list[dict[str, Any]]) -> None:
    names = "predicted_share", "usual_share", "expected_recall", "estimated_recall", "recall", "precision"
    show_table(
        (
            "class",
            "predicted",
            "in training",
            "recall in training",
            "estimated",
            "on labelled rows",
            "precision",
        ),
        [(each["label"], *(figure(each[name]) for name in names)) for each in classes],
    )
