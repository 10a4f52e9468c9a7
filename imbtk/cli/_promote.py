"""The commands that move the champion: `promote`, `rollback` and `history`."""

import argparse
from typing import Any

from imbtk.cli._options import add_command, add_flag, add_read_options
from imbtk.cli._output import say, show_table, warn


def add_commands(commands: Any) -> None:
    promote = _command(commands, "promote", "make a version the champion, if it is better", _show)
    add = promote.add_argument
    add("--version", metavar="V", required=True, help="a number, an alias such as challenger, or latest")
    add("--data", metavar="DATA", required=True, help="labelled rows on which both models are scored")
    add("--force", metavar="REASON", help="promote even if gates fail; the reason is recorded")
    add_flag(promote, "--dry-run", "decide, and write nothing")

    gates = promote.add_argument_group("gates")
    add = gates.add_argument
    add("--objective", metavar="O", help="what the models are compared by; default: the champion's")
    add("--require", metavar="BOUND", action="append", help='such as "recall>=0.8"; repeatable')
    add("--confidence", type=float, metavar="C", help="that the candidate is better; default: 0.95")
    add("--margin", type=float, metavar="M", help="accept a candidate shown to be worse by less than this")
    add("--min-positives", type=int, metavar="N", help="the fewest on which to decide; default: 30")
    add_flag(gates, "--allow-new-columns", "accept a candidate that needs more columns than the champion")
    add_flag(gates, "--keep-seen-rows", "also score rows and groups that a model was trained on")
    add_read_options(promote)

    rollback = _command(commands, "rollback", "restore the champion before this one", _show)
    rollback.add_argument("--reason", metavar="TEXT", help="recorded with the decision")
    _command(commands, "history", "list promotions, refusals and rollbacks", _show_history)


def _command(commands: Any, name: str, help: str, show: Any) -> argparse.ArgumentParser:
    parser = add_command(commands, name, help, f"promote:{name}", show)
    parser.add_argument("name", metavar="NAME", help="the registered model")
    return parser


def _show_history(result: Any) -> None:
    if result.decisions:
        header = "time (UTC)", "user", "outcome", "version", "against", "difference", "data", "why"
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
    why = [f"failed: {', '.join(failed)}" if failed else "", " ".join((decision["reason"] or "").split())]
    return (
        decision["time"][:19].replace("T", " "),
        decision["user"],
        decision["outcome"].replace("_", " ") + " (forced)" * decision["forced"],
        decision["version"],
        decision["champion"] or "-",
        "-" if figures.get("difference") is None else f"{figures['difference']:+.4f} {figures['measure']}",
        f"{data['name']} {data['digest']}" if data else "-",
        "; ".join(filter(None, why)),
    )


def _show(result: Any) -> None:
    for note in result.notes:
        say(note)
    if result.figures and result.figures["candidate"]:
        _show_figures(result)
    if result.gates:
        say()
        show_table(("gate", "verdict", ""), (gate.values() for gate in result.gates))
        say()
    for warning in result.warnings:
        warn(warning)
    say(_verdict(result))
    say(f"Store  {result.store}")


def _show_figures(result: Any) -> None:
    figures, data = result.figures, result.data
    kind = "outside the commonest class" if "log_loss" in figures["candidate"] else "positive"
    say(f"Scored {data['n_scored']:,} rows of {data['name']}, {data['n_positive']:,} of them {kind}.\n")
    models = {
        f"{role} (version {version})": figures[role]
        for role, version in (("champion", result.champion), ("candidate", result.version))
        if figures[role]
    }
    labels = {"objective": f"objective: {figures['measure']}"}
    show_table(
        ("metric", *models),
        (
            (labels.get(metric, metric), *(f"{values[metric]:.4f}" for values in models.values()))
            for metric in figures["candidate"]
        ),
    )
    if figures["interval"]:
        low, high = figures["interval"]
        say(
            f"\nCandidate less champion, in {figures['measure']}: {figures['difference']:+.4f} "
            f"(95% interval {low:+.4f} to {high:+.4f})."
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
