"""How often `monitor` alerts on unchanged data, whether it names a change first, and how near its estimates are.

    python benchmarks/monitoring.py

It logs nothing. Each model is the default recipe, untuned.
"""

import argparse
import warnings

import numpy as np
from tabulate import tabulate

import imbtk
from imbtk.data.io import DEFAULT_OPTIONS, iter_tables
from imbtk.lifecycle.monitoring import Stream, find

CHANGES = {
    "amount": lambda column: 100 * column,
    "distance_km": lambda column: np.nan * column,
    "channel": lambda column: column.mask(column.index % 5 == 0, "kiosk"),
}


def fit(n_rows, seed):
    table = imbtk.demo_table(n_rows, seed)
    classifier = imbtk.ImbalancedClassifier(n_trials=0, random_state=seed)
    return classifier.fit(table.drop(columns="fraud"), table["fraud"]).model_


def look(model, table):
    rows = iter_tables(table.drop(columns="fraud"))
    return find(Stream(model, model.profile, DEFAULT_OPTIONS).read(rows), set())


def false_alarms(models, runs):
    lines, seeds = [], iter(range(1000, 10**6))
    for n_rows, n_runs in runs.items():
        alerts = [
            sum(
                bool(look(own[i % len(own)], imbtk.demo_table(n_rows, next(seeds))).alerts)
                for i in range(n_runs)
            )
            for own in models.values()
        ]
        lines.append([f"{n_rows:,}", *(f"{count} of {n_runs}" for count in alerts)])
    return tabulate(lines, ["new rows", *(f"trained on {n:,}" for n in models)], "github")


def named_first(models):
    lines = []
    for name, alter in CHANGES.items():
        first = []
        for seed, model in enumerate(model for own in models.values() for model in own):
            table = imbtk.demo_table(500, 100 + seed)
            alerts = look(model, table.assign(**{name: alter(table[name])})).alerts
            first.append(bool(alerts) and alerts[0]["column"] == name)
        lines.append([name, f"{sum(first)} of {len(first)}"])
    return tabulate(lines, ["changed in 500 rows", "named first"], "github")


def estimates(models):
    """Rows are drawn by their amount alone, so the chance of fraud given the inputs stays what it was."""
    population, lines = imbtk.demo_table(200_000, 99), []
    for power in (-0.5, 0, 0.5, 1):
        table = population.sample(20_000, weights=population["amount"] ** power, replace=True, random_state=0)
        line = [power, f"{(table['fraud'] == 'yes').mean():.1%}"]
        for own in models.values():
            errors = []
            for model in own:
                real = (table["fraud"][model.predict(table) == "yes"] == "yes").mean()
                errors.append(abs(look(model, table).estimated["precision"] - real))
            line.append(f"{np.mean(errors):.3f} ({max(errors):.3f})")
        lines.append(line)
    header = [
        "shift of log amount, in SD",
        "positives",
        *(f"mean (largest) error, trained on {n:,}" for n in models),
    ]
    return tabulate(lines, header, "github", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=4, help="for each size of the training table")
    count = parser.parse_args().models
    warnings.simplefilter("ignore")
    models = {n_rows: [fit(n_rows, seed) for seed in range(count)] for n_rows in (1000, 10_000)}
    print(named_first(models), end="\n\n", flush=True)
    print(estimates(models), end="\n\n", flush=True)
    print(false_alarms(models, {500: 100, 5000: 40, 100_000: 4, 1_000_000: 1}))


if __name__ == "__main__":
    main()
