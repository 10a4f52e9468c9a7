"""Compares the output that a page shows with what was really printed, and brings the page up to date.

In the page, `...` on a line of its own stands for any lines, and within a line for any text. Spacing, ids, durations and
today's times may differ. So may the last digit of a decimal number, which depends on the processor. All else must be equal.
"""

import re
from datetime import date
from difflib import SequenceMatcher
from functools import cache

OMITTED = "..."
_TOKENS = {
    "id": r"\b[0-9a-f]{32,}\b",
    "time": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?",
    "duration": r"\b\d+(?:\.\d+)? ?(?:ms|s|seconds?)\b",
    "decimal": r"-?\d+\.\d+(?:e-?\d+)?",
    "omitted": r"\s*\.\.\.\s*",
    "space": r"\s+",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKENS.items()))


def line_matches(shown, printed):
    shown, pattern, end, variable = shown.strip(), "", 0, []
    for token in _TOKEN.finditer(shown):
        pattern += re.escape(shown[end : token.start()])
        if token.lastgroup in ("time", "decimal"):
            variable.append(token)
            pattern += f"({_TOKENS[token.lastgroup]})"
        else:
            pattern += ".*?" if token.lastgroup == "omitted" else _TOKENS[token.lastgroup]
        end = token.end()
    found = re.fullmatch(pattern + re.escape(shown[end:]), printed.strip())
    return bool(found) and all(map(_is_close, variable, found.groups()))


def _is_close(shown, printed):
    if shown.lastgroup == "time":
        return shown[0] == printed or abs((date.today() - date.fromisoformat(printed[:10])).days) <= 1
    allowed = _last_digit(shown[0]) / 2 + _last_digit(printed)
    return abs(float(shown[0]) - float(printed)) <= max(allowed, 1e-4 * abs(float(printed)))


def _last_digit(number):
    digits, _, exponent = number.partition(".")[2].partition("e")
    return 10.0 ** (int(exponent or 0) - len(digits))


def matches(shown, printed):
    """Tell whether the lines that a page shows are those that were printed. Empty lines do not count."""
    shown, printed = ([line for line in lines if line.strip()] for lines in (shown, printed))

    @cache
    def rest_matches(i, j):
        if i == len(shown):
            return j == len(printed)
        if shown[i].strip() == OMITTED:
            return any(rest_matches(i + 1, k) for k in range(j, len(printed) + 1))
        return j < len(printed) and line_matches(shown[i], printed[j]) and rest_matches(i + 1, j + 1)

    return rest_matches(0, 0)


def rewritten(shown, printed):
    """Give the printed lines that correspond to those shown, with the same parts left out."""
    omissions = [i for i, line in enumerate(shown) if line.strip() == OMITTED]
    pairs, kept = _aligned(shown, printed), set()
    for before, after in zip([-1, *omissions], [*omissions, len(shown)], strict=True):
        if found := [j for j, i in pairs.items() if before < i < after]:
            kept.update(range(min(found), max(found) + 1))
    if not kept or not omissions:
        kept = set(range(len(printed)))
    lines = []
    for j, line in enumerate(printed):
        if j in kept:
            lines.append(_shortened(shown[pairs[j]], line) if j in pairs else line)
        elif line.strip() and lines[-1:] != [OMITTED]:
            lines.append(OMITTED)
    return lines


def _shortened(shown, printed):
    """Keep a shortened line that is still right. Cut a new one where the old one was cut."""
    if OMITTED in shown and line_matches(shown, printed):
        return shown
    words = len(shown.split()) - 1
    start = re.match(rf"(\s*\S+){{{words}}}(?=\s)", printed) if shown.endswith(f" {OMITTED}") else None
    return f"{start[0]} {OMITTED}" if start else printed


def _aligned(shown, printed):
    """Map printed lines to the shown lines that they most resemble, in order."""
    best = [(0.0, {})] * (len(printed) + 1)
    for i, old in enumerate(shown):
        if old.strip() in ("", OMITTED):
            continue
        row = [best[0]]
        for j, new in enumerate(printed):
            paired = (best[j][0] + _likeness(old, new) - 0.4, best[j][1] | {j: i})
            row.append(max(row[j], best[j + 1], paired, key=lambda choice: choice[0]))
        best = row
    return best[-1][1]


def _likeness(shown, printed):
    if line_matches(shown, printed):
        return 1.1
    old, new = (re.sub(r"[\d.]*\d", "0", " ".join(line.split())) for line in (shown, printed))
    return SequenceMatcher(None, old, new[: len(old)] if old.endswith(OMITTED) else new, False).ratio()
