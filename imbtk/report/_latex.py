"""A comparison as LaTeX tables. They need the package booktabs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from imbtk.report._words import measure_name

_SPECIAL = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be taken for arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_ENDING = re.compile(r"(?i)\.(csv|tsv|txt|parquet|xlsx|jsonl|arff|dat|npz)(\.gz)?$")
_Fields = Mapping[str, Any]


def render_latex(result: _Fields) -> str:
    """The metrics and the pairs, from the fields of a comparison's result."""
    measure = _text(measure_name(result["measure"]))
    figures, pairs = (_one_table, _intervals) if len(result["tables"]) == 1 else (_many_tables, _tests)
    parts = ["% Needs \\usepackage{booktabs}.", figures(result, measure)]
    return "\n\n".join(parts + ([pairs(result, measure)] if result["pairs"] else [])) + "\n"


def _one_table(result: _Fields, measure: str) -> str:
    (table,) = result["tables"]
    rows = [
        [_text(entry["name"]), _value(entry, entry["rank"] == 1), _span(entry["interval"])]
        for entry in result["leaderboard"]
    ]
    caption = f"Mean {measure} over {table['n_folds']} folds of {_names([table])[0]}.{_minimum_note(result)}"
    return _table(caption, "lrr", [["Recipe", measure, r"95\% interval"]], rows)


def _intervals(result: _Fields, measure: str) -> str:
    rows = [[*_pair(pair), _span(pair["interval"])] for pair in result["pairs"]]
    header = ["Recipe", "against", "Difference", "W/T/L", r"95\% interval"]
    caption = f"Differences in {measure}, with wins, ties and losses over the folds, and paired bootstrap intervals."
    return _table(caption, "llrrr", [header], rows)


def _many_tables(result: _Fields, measure: str) -> str:
    entries = [entry for entry in result["leaderboard"] if entry["rank"]]
    rows = []
    for name, table in zip(_names(result["tables"]), result["tables"], strict=True):
        own = {entry["name"]: entry for entry in table["leaderboard"]}
        best = table["leaderboard"][0]["value"]
        cells = [own.get(entry["name"], {"value": None}) for entry in entries]
        rows.append([name, *(_value(cell, cell["value"] == best) for cell in cells)])
    summary = [
        ["Mean rank", *(f"{entry['mean_rank']:.2f}" for entry in entries)],
        ["W/T/L", *map(_record, entries)],
    ]
    caption = f"Mean {measure} over the folds of each table. The best is in bold.{_minimum_note(result)}"
    if test := result["friedman"]:
        caption += f" Friedman test: $\\chi^2_F = {test['statistic']:.2f}$, $p = {test['p_value']:.2g}$."
        caption = re.sub(r"e-0?(\d+)\$\.$", r" \\times 10^{-\1}$.", caption)
    header = ["Table", *(_text(entry["name"]) for entry in entries)]
    return _table(caption, "l" + "r" * len(entries), [header], rows, summary)


def _tests(result: _Fields, measure: str) -> str:
    rows = [[*_pair(pair), _p(pair["p_value"]), _p(pair["p_holm"])] for pair in result["pairs"]]
    header = ["Recipe", "against", "Difference", "W/T/L", "$p$", "Holm's $p$"]
    caption = (
        f"Mean differences in {measure}, with wins, ties and losses over the tables, and Wilcoxon's test."
    )
    return _table(caption, "llrrrr", [header], rows)


def _table(caption: str, columns: str, *blocks: Sequence[Sequence[str]]) -> str:
    body = "\\midrule\n".join("".join(" & ".join(row) + " \\\\\n" for row in block) for block in blocks)
    return (
        f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n\\begin{{tabular}}{{{columns}}}\n"
        f"\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}"
    )


def _names(tables: Sequence[_Fields]) -> list[str]:
    """Without the files' endings, unless those tell them apart."""
    full = [table["name"] for table in tables]
    short = [_ENDING.sub("", name) for name in full]
    return [_text(name) for name in (short if len(set(short)) == len(full) else full)]


def _minimum_note(result: _Fields) -> str:
    return r" $\dagger$: misses the minimum." * any(entry["misses_floor"] for entry in result["leaderboard"])


def _pair(pair: _Fields) -> list[str]:
    return [_text(pair["first"]), _text(pair["second"]), _number(pair["difference"]), _record(pair)]


def _record(fields: _Fields) -> str:
    return f"{fields['wins']}/{fields['ties']}/{fields['losses']}"


def _value(entry: _Fields, best: bool) -> str:
    if entry["value"] is None:
        return "failed"
    number = f"\\mathbf{{{entry['value']:.3f}}}" if best else f"{entry['value']:.3f}"
    return f"${number}^\\dagger$" if entry["misses_floor"] else f"${number}$"


def _number(value: float | None) -> str:
    return "--" if value is None else f"${value:.3f}$"


def _span(ends: Sequence[float | None] | None) -> str:
    return " to ".join(map(_number, ends)) if ends else "--"


def _p(value: float) -> str:
    return "$<0.001$" if value < 0.001 else _number(value)


def _text(text: str) -> str:
    return "".join(_SPECIAL.get(char, char if char.isprintable() else " ") for char in text)
