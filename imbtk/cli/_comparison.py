"""What `compare` prints."""

from typing import Any

from imbtk.cli._output import figure, measure_and_sign, say, show_table, span
from imbtk.cli._summary import show_remarks, show_run, show_training


def show_comparison(result: Any) -> None:
    if len(result.tables) == 1:
        _show_one(result)
    else:
        _show_several(result)
    if result.winner:
        show_training(result.winner)
    else:
        show_remarks(result)
        show_run(result)


def _show_one(result: Any) -> None:
    (table,), (measure, sign) = result.tables, measure_and_sign(result.measure)
    say(
        f"Ranked by {measure}: the mean over {table.n_folds} folds that were not used for tuning or for the threshold"
    )
    header = ["", "recipe", "value", "95% interval", "against the best"]
    header += ["avg. precision", "log loss" if table.n_classes else "Brier", "fit (s)", "predict (s)"]
    show_table(header, [_line(entry, sign) for entry in result.leaderboard if entry.rank])
    for entry in result.leaderboard:
        if entry.error:
            say(f"  Failed: {entry.name}: {entry.error}")
    say()
    _show_pairs(result.pairs, "folds", {"95% interval": lambda pair: span(pair.interval, sign)}, sign)


def _line(entry: Any, sign: int) -> tuple[Any, ...]:
    many = "log_loss" in entry.metrics
    return (
        entry.rank,
        entry.name,
        figure(entry.value, sign),
        span(entry.interval, sign),
        "misses the minimum" if entry.misses_floor else _verdict(entry),
        figure(entry.metrics["macro_average_precision" if many else "average_precision"]),
        f"{entry.metrics['log_loss' if many else 'brier']:.4f}",
        f"{entry.fit_seconds:.2f}",
        f"{entry.predict_seconds:.3f}",
    )


def _show_several(result: Any) -> None:
    entries = [entry for entry in result.leaderboard if entry.rank]
    measure, sign = measure_and_sign(result.measure)
    say(f"Ranked by {measure} on {len(result.tables)} tables")
    rows: list[Any] = [
        (
            e.rank,
            e.name,
            f"{e.mean_rank:.2f}",
            figure(e.value, sign),
            _record(e),
            _verdict(e),
            f"{e.fit_seconds:.2f}",
        )
        for e in entries
    ]
    show_table(
        ["", "recipe", "mean rank", "mean value", "won/tied/lost", "against the best", "fit (s)"], rows
    )
    if test := result.friedman:
        verdict = "the ranks differ" if test["p_value"] < 0.05 else "the ranks may differ by chance alone"
        say(f"Friedman's test: chi-square {test['statistic']:.2f}, p = {test['p_value']:.3g}; {verdict}.")
    say()
    say("The mean over the folds of each table, for the recipes as numbered above")
    rows = []
    for table in result.tables:
        cells = {
            e.name: figure(e.value, sign) + " (missed)" * e.misses_floor for e in table.leaderboard if e.rank
        }
        positive = table.n_classes or f"{table.target} = {table.positive_label}: {table.n_positive:,}"
        rows.append(
            (table.name, f"{table.n_rows:,}", positive, *(cells.get(e.name, "failed") for e in entries))
        )
    labels = "classes" if result.tables[0].n_classes else "positive"
    show_table(["table", "rows", labels, *(str(entry.rank) for entry in entries)], rows)
    say()
    tests = {
        "Wilcoxon p": lambda pair: f"{pair.p_value:.3g}",
        "Holm-adjusted p": lambda pair: f"{pair.p_holm:.3g}",
    }
    _show_pairs(result.pairs, "tables", tests, sign)


def _show_pairs(pairs: list[Any], unit: str, columns: dict[str, Any], sign: int) -> None:
    if not pairs:
        return
    say("Each pair of recipes")
    rows = [
        (
            pair.first,
            pair.second,
            figure(pair.difference, sign),
            _record(pair),
            *(cell(pair) for cell in columns.values()),
            "within noise" if pair.within_noise else "they differ",
        )
        for pair in pairs
    ]
    show_table(["recipe", "against", "difference", f"{unit} won/tied/lost", *columns, ""], rows)
    say()


def _verdict(entry: Any) -> str:
    return "best" if entry.rank == 1 else "within noise" if entry.within_noise else "worse"


def _record(item: Any) -> str:
    return f"{item.wins}/{item.ties}/{item.losses}"
