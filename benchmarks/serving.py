"""Requests per second and latency of `imbtk serve` beside MLflow's server, and the time of a stream's `predict_one`.

Each server runs on one core. wrk runs on another, and sends single rows over 8 connections. It needs Linux, wrk and
IMBTK_DATA_DIR (see docs/benchmarks.md). With --replay, it instead holds a stream to a batch on each event task.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import psutil
import requests
from threadpoolctl import threadpool_limits

import imbtk

QUIET = {"control": False, "report": False}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
#: Sends each line of a file in turn.
WRK_SCRIPT = """
local bodies, sent = {}, 0
function init(args)
    for line in io.lines(args[1]) do
        bodies[#bodies + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, line)
    end
end
function request()
    sent = sent + 1
    return bodies[(sent - 1) % #bodies + 1]
end
function done(summary, latency)
    local e = summary.errors
    print(summary.requests, summary.duration, e.connect + e.read + e.write + e.status + e.timeout,
          latency:percentile(50), latency:percentile(99))
end
"""


class Timing(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float
    cpu_ms: float


@contextmanager
def server(module: str, *arguments: Any) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", module, *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Path("server.txt").open("w") as output:
        process = psutil.Popen(
            ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command],
            env=os.environ | ONE_THREAD | {"PATH": path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while True:
            if process.poll() is not None:
                sys.exit(Path("server.txt").read_text())
            with suppress(requests.ConnectionError):
                if requests.get(f"http://127.0.0.1:{port}/ping", timeout=60).ok:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/invocations", process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def under_load(records: list[dict[str, Any]], seconds: int, *command: Any, once: bool = False) -> Timing:
    """With `once`, no row may be sent twice, since a repeated event is not scored again."""
    bodies = [json.dumps({"dataframe_records": [record]}) for record in records]
    Path("bodies.txt").write_text("\n".join(bodies[20:]))
    Path("send.lua").write_text(WRK_SCRIPT)
    with server(*command) as (url, process):
        for record in records[:20]:
            requests.post(url, json={"dataframe_records": [record]}, timeout=60).raise_for_status()
        wrk = [
            "wrk",
            "-t1",
            "-c8",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "-s",
            "send.lua",
            url,
            "--",
            "bodies.txt",
        ]
        before = cpu_seconds(process)
        said = subprocess.check_output(["taskset", "-c", str(max(os.sched_getaffinity(0))), *wrk], text=True)
        cpu = cpu_seconds(process) - before
    n, microseconds, n_failed, median, p99 = map(float, said.splitlines()[-1].split())
    if n_failed or (once and n > len(bodies) - 20):
        sys.exit(f"{n_failed:.0f} of {n:.0f} requests failed, with {len(bodies)} rows to send.\n{said}")
    return Timing(n / microseconds * 1e6, median / 1000, p99 / 1000, cpu / n * 1000)


def in_turns(sides: list[tuple[Callable[[Any], Any], list[Any]]]) -> list[Timing]:
    """After one call to warm up, the sides take turns in ten rounds, so that all meet the same load."""
    times, cpu = [list[float]() for _ in sides], np.zeros(len(sides))
    for call, inputs in sides:
        call(inputs[0])
    for turn in range(10):
        for side, (call, inputs) in enumerate(sides):
            cpu[side] -= time.process_time()
            for at in np.array_split(np.arange(1, len(inputs)), 10)[turn]:
                started = time.perf_counter()
                call(inputs[at])
                times[side].append(time.perf_counter() - started)
            cpu[side] += time.process_time()
    return [
        Timing(len(own) / sum(own), *np.percentile(own, [50, 99]) * 1000, spent / len(own) * 1000)
        for own, spent in zip(times, cpu, strict=True)
    ]


def show(work: str, ours: Timing, peer: Timing | None = None, target: float = 0) -> None:
    figures = f"{ours.per_second:,.0f} | {ours.median_ms:.3g} | {ours.p99_ms:.3g} | {ours.cpu_ms:.3g}"
    ratio = ours.per_second / peer.per_second if peer else 0
    verdict = f"{ratio:.1f} | {target:g}, {'met' if ratio >= target else 'MISSED'}" if peer else " | "
    print(f"| {work} | {figures} | {verdict} |", flush=True)


def as_json(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records"))


def event_task(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The training and test events, and the arguments of `train`."""
    task = pd.read_csv(data / "events/tasks.csv", index_col="task", keep_default_na=False).loc[name]
    folder = data / "events" / name
    roles = {role: task[role] for role in ("target", "time", "age", "entity", "label_delay") if task[role]}
    related = [folder / f"{table}.csv.gz" for table in task["related"].split(",") if table]
    past, new = pd.read_csv(folder / "train.csv.gz"), pd.read_csv(folder / "test.csv.gz")
    return past, new, roles | {"positive": 1, "related": related, "trials": 0, **QUIET}


def speed(data: Path, seconds: int, trials: int) -> None:
    bank = pd.read_csv(data / "tables/bank.csv", sep=";")
    bank_uri = imbtk.train(bank, "y", trials=trials, **QUIET).model_uri
    past, new, arguments = event_task(data, "cards")
    # With an id, the server also guards against repeats, and keeps each answer.
    past, new = past.assign(id=past.index), new.assign(id=len(past) + new.index)
    past.to_parquet("past.parquet")
    cards = imbtk.train(past, id="id", **arguments)
    rows, events = as_json(bank.drop(columns="y")), as_json(new)

    print(
        "| work | per second | median, ms | 99th percentile, ms | CPU, ms | times the peer's rate | target |"
    )
    print("|---|---|---|---|---|---|---|")
    peer = under_load(rows, seconds, "mlflow", "models", "serve", "-m", bank_uri, "--env-manager", "local")
    show("`mlflow models serve`, `bank.csv`", peer)
    show("`imbtk serve`, `bank.csv`", under_load(rows, seconds, "imbtk", "serve", bank_uri), peer, 8)
    command = [
        "imbtk",
        "serve",
        cards.model_uri,
        "--past",
        "past.parquet",
        "--state",
        "state.db",
        "--log",
        "log",
    ]
    show(
        "`imbtk serve`, `cards`, SQLite and the log",
        under_load(events, seconds, *command, once=True),
        peer,
        3,
    )

    # The peer is timed in two ways, since it spends most of its time on a frame's categories if there are any.
    numbers = past[["card", "terminal", "amount"]]
    sides = [(cards.model.stream(past).predict_one, events[:3000])]
    for X in (numbers, numbers.astype({"card": "category", "terminal": "category"})):
        booster = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, random_state=0).fit(X, past["fraud"])
        sides.append((booster.predict_proba, [X.iloc[[at]] for at in range(500)]))
    with threadpool_limits(1):
        ours, *peers = in_turns(sides)
    for peer, ids in zip(peers, ("numbers", "categories"), strict=True):
        show(f"`LGBMClassifier.predict_proba`, a one-row frame of `cards`, ids as {ids}", peer)
        show("`stream.predict_one`, `cards`, state in memory", ours, peer, 5)


def replay(data: Path, names: list[str]) -> None:
    print("| task | events | largest difference from the batch's score |\n|---|---|---|")
    for name in names or pd.read_csv(data / "events/tasks.csv")["task"]:
        past, new, arguments = event_task(data, name)
        model = imbtk.train(past, **arguments).model
        stream = model.stream(past, arguments["related"])
        scores = [stream.predict_one(event)["score"] for event in new.to_dict("records")]
        batch = model.predict_frame(new, past=past, related=arguments["related"])["score"]
        print(f"| `{name}` | {len(new):,} | {np.abs(batch - scores).max():.1g} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="How long each server is under load.")
    parser.add_argument(
        "--trials", type=int, default=30, help="For the model of bank.csv; 30 is the default of train."
    )
    parser.add_argument(
        "--replay", nargs="*", metavar="TASK", help="Replay these event tasks, or all of them."
    )
    args = parser.parse_args()
    data = Path(os.environ["IMBTK_DATA_DIR"]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ |= {
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        if args.replay is None:
            speed(data, args.seconds, args.trials)
        else:
            replay(data, args.replay)


if __name__ == "__main__":
    main()
