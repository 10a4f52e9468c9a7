"""The critical-difference plot of a comparison across tables."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import combinations
from typing import Any

from imbtk.report._words import measure_name

#: The height of a line of text, in inches.
_LINE = 0.22


def draw_ranks(result: Mapping[str, Any], file_format: str) -> bytes:
    """Mean ranks on an axis, with bars that join recipes which Wilcoxon's test does not tell apart."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    from imbtk.report._drawing import BLUE, GREY, INK, house_style

    ranks = {entry["name"]: entry["mean_rank"] for entry in result["leaderboard"] if entry["rank"]}
    bars, last = joined(list(ranks), result["pairs"]), max(len(ranks), 2)
    n_left, margin = (len(ranks) + 1) // 2, (last - 1) * 0.04
    top = 1.2 + 0.5 * len(bars)
    # Journals refuse Type 3 fonts, and a $ in a name is not a formula.
    with house_style(), rc_context({"pdf.fonttype": 42, "text.parse_math": False}):
        figure = Figure(figsize=(4.2, _LINE * (top + n_left + 2.5)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(1 - margin, last + margin), ylim=(top + n_left, -2.5))
        axes.set_axis_off()
        axes.plot([1, last], [0, 0], color=INK, linewidth=1)
        for tick in range(1, last + 1):
            axes.plot([tick, tick], [0, -0.25], color=INK, linewidth=1)
            axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
        for place, (name, rank) in enumerate(ranks.items()):
            left = place < n_left
            edge, line = (1 - margin, place) if left else (last + margin, len(ranks) - 1 - place)
            axes.plot([rank, rank, edge], [0, top + line, top + line], color=GREY, linewidth=1)
            name = "".join(char if char.isprintable() else " " for char in name)
            label = f"{name}  {rank:.2f} " if left else f" {rank:.2f}  {name}"
            axes.text(edge, top + line, label, ha="right" if left else "left", va="center")
        for number, (first, second) in enumerate(bars):
            ends = [ranks[first] - margin / 4, ranks[second] + margin / 4]
            axes.plot(ends, [0.6 + 0.5 * number] * 2, color=BLUE, linewidth=3, solid_capstyle="butt")
        if cd := result["critical_difference"]:
            if cd <= last - 1:
                axes.plot([1, 1 + cd], [-1.6, -1.6], color=INK, linewidth=1, marker="|")
            axes.text(1, -1.85, f"Nemenyi CD = {cd:.2f}", va="bottom", fontsize=8)
        caption = (
            f"Mean rank by {measure_name(result['measure'])} on {len(result['tables'])} tables; 1 is best.\n"
            "A bar joins recipes that do not differ at 5% (Wilcoxon, with Holm's correction)."
        )
        axes.text((1 + last) / 2, top + n_left, caption, ha="center", va="top", fontsize=8)
        file = BytesIO()
        figure.savefig(file, format=file_format, dpi=200, bbox_inches="tight")
    return file.getvalue()


def joined(names: Sequence[str], pairs: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """The ends of each longest stretch of `names`, best first, in which no two differ."""
    alike = {(pair["first"], pair["second"]) for pair in pairs if pair["within_noise"]}
    bars, reached = [], 0
    for start in range(len(names)):
        end = max(
            end
            for end in range(start, len(names))
            if alike.issuperset(combinations(names[start : end + 1], 2))
        )
        if end > max(start, reached):
            bars.append((names[start], names[end]))
            reached = end
    return bars
