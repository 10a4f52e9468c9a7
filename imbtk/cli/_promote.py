"""What `promote`, `rollback` and `history` print."""

from typing import Any

from imbtk.cli._output import measure_and_sign, say, show_table, warn, with_code
from imbtk.cli._segments import show_segments


def show_history(result: Any) -> None:
    if result.decisions:
        header = (
            "time (UTC)",
            "user",
            "outcome",
            "version",
            "previous champion",
            "difference",
            "data",
            "reason",
        )
        show_table(header, map(_history_row, result.decisions))
    else:
        say("No decisions are recorded.")
    for warning in result.warnings:
        warn(warning)
    say(f"Champion    {result.champion or 'none'}")
    say(f"Challenger  {result.challenger or 'none'}")
    say(f"Store       {result.store}")


def _history_row(decision: dict[str, Any]) -> tuple[Any, ...]:
    figures, data = decision["figures"] or {}, decision["data"]
    failed = dict.fromkeys(gate["name"] for gate in decision["gates"] if gate["verdict"] == "failed")
    measure, sign = measure_and_sign(figures.get("measure", ""))
    why = [f"failed: {', '.join(failed)}" if failed else "", " ".join((decision["reason"] or "").split())]
    return (
        decision["time"][:19].replace("T", " "),
        decision["user"],
        decision["outcome"].replace("_", " ") + " (forced)" * decision["forced"],
        decision["version"],
        decision["champion"] or "-",
        "-" if figures.get("difference") is None else f"{sign * figures['difference']:+.4f} {measure}",
        f"{data['name']} {data['digest']}" if data else "-",
        "; ".join(filter(None, why)),
    )


def show_decision(result: Any) -> None:
    for note in result.notes:
        say(with_code(note))
    if result.figures and result.figures["candidate"]:
        _show_metrics(result)
    show_segments(result)
    if result.gates:
        say()
        show_table(("gate", "verdict", ""), (gate.values() for gate in result.gates))
        say()
    for warning in result.warnings:
        warn(warning)
    say(_verdict(result))
    say(f"Store  {result.store}")


def _show_metrics(result: Any) -> None:
    figures, data = result.figures, result.data
    kind = "outside the most common class" if "log_loss" in figures["candidate"] else "positive"
    say(f"Scored {data['n_scored']:,} rows of {data['name']}, {data['n_positive']:,} of them {kind}.\n")
    models = {
        f"{role} (version {version})": figures[role]
        for role, version in (("champion", result.champion), ("candidate", result.version))
        if figures[role]
    }
    measure, sign = measure_and_sign(figures["measure"])
    rows = [[f"{measure} (objective)", *(f"{sign * own['objective']:.4f}" for own in models.values())]]
    names = [name for name in figures["candidate"] if name not in ("objective", measure)]
    rows += [[name, *(f"{own[name]:.4f}" for own in models.values())] for name in names]
    show_table(("metric", *models), rows)
    if figures["interval"]:
        low, high = sorted(sign * end for end in figures["interval"])
        say(
            f"\nDifference in {measure} (candidate minus champion): {sign * figures['difference']:+.4f}, "
            f"with a 95% interval of {low:+.4f} to {high:+.4f}."
        )


def _verdict(result: Any) -> str:
    subject = f"Version {result.version} of {result.name}"
    if result.outcome == "unchanged":
        return f"{subject} is already the champion. Nothing changed."
    if result.dry_run:
        return f"{subject} would be {result.outcome}{' by force' * result.forced}. Nothing was written."
    if result.outcome == "refused":
        kept = f"Version {result.champion} stays champion." if result.champion else "There is no champion."
        return f"{subject} is refused. {kept}"
    how = " again" if result.outcome == "rolled_back" else " by force" * result.forced
    replaced = f", in place of version {result.champion}" if result.champion else ""
    return f"{subject} is now the champion{how}{replaced}."
