"""The second pass: it keeps the rare classes whole, and draws rows of the common classes by their hashes."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.io import Table, joined
from imbtk.data.schema import Keys, Labels, Roles, Rows, Schema
from imbtk.runtime.tasks import task_of
from imbtk.training.out_of_core._census import take_census
from imbtk.training.out_of_core._draw import Draw
from imbtk.training.out_of_core._scan import Scan
from imbtk.training.out_of_core._split import IN_GAP, SIDES, Split
from imbtk.training.recipe import Recipe
from imbtk.training.validation import group_size

#: The sample has this many rows of the common classes, or this many for each row of the rarest class if that is more.
_COMMON_ROWS, _COMMON_PER_RARE = 500_000, 5
#: If the objective counts false alarms, the sample has at least this many times the ratio of common to rare rows.
_PER_EQUAL_FRACTION = 1_000
#: These also limit the size of the model's record of its training rows.
_FEWEST_ROWS, _MOST_ROWS = 20_000, 4_000_000
#: A draw by hash takes all copies of a row or none. If rows have more copies than this, they are drawn by position.
_MOST_COPIES = 2
#: A dropped column whose average value has more bytes than this is not kept in the sample.
_LONG_BYTES = 200


@dataclass(frozen=True, eq=False)
class Sample:
    """The drawn rows, sorted by hash so that their order in the source and its files makes no difference."""

    scan: Scan
    draw: Draw
    table: Table
    sides: np.ndarray
    #: The number of rows for each side and class, in the whole table and in the sample.
    counts: np.ndarray
    drawn: np.ndarray
    digest: str
    #: Rows, drawn or not, with a cell that may be unreadable.
    odd: Table | None
    #: Each row's position in the whole source, counted from 0.
    positions: np.ndarray
    hashes: np.ndarray

    @property
    def split(self) -> Split:
        return self.draw.split

    def weighted(self, rows: Rows) -> Rows:
        """Weight each sampled row by the number of the table's rows that it represents."""
        factor = (self.counts / np.maximum(self.drawn, 1))[self.sides, rows.y]
        weight = factor if rows.weight is None else factor * rows.weight
        return replace(rows, sampling_weight=factor, weight=weight)

    def dividing(self, rows: Rows) -> "Sample":
        """Let rows that are equal only by chance fall on both sides. Counting the sides again takes one more pass."""
        if rows.value_hashes is None or not self.split.fraction or rows.time is not None:
            return self
        common = np.union1d(self.split.common, rows.value_hashes[rows.value_hashes != rows.hashes])
        draw = replace(self.draw, split=replace(self.split, common=common))
        counts = self.scan.run("Splitting equal rows", replace(draw, rates=0 * draw.rates))[1]
        sides, drawn = draw.split.by_hash(rows.value_hashes, self.positions), np.zeros_like(self.drawn)
        np.add.at(drawn, (sides, rows.y), 1)
        return replace(self, draw=draw, sides=sides, counts=counts.reshape(drawn.shape), drawn=drawn)

    def check(self, schema: Schema) -> None:
        """Refuse now, and not after the fitting, a cell that the sample's schema cannot read."""
        if self.odd is not None:
            schema.labelled(self.odd, self.scan.options)


def draw_sample(
    scan: Scan,
    roles: Roles,
    encoding: int,
    fraction: float | None,
    seed: int,
    labels: Labels | None = None,
    fine: bool = False,
) -> Sample:
    """Count and sample, in two passes. `fraction` is the holdout's size, and `labels` are those of an existing model.

    A `fine` sample has enough rows of the common class to estimate precision.
    """
    keys, delay = Keys.of(scan.head, roles, scan.options, encoding), roles.label_delay or 0.0
    head = keys.hashes(scan.head.take(keys.has_label(scan.head)))
    census = take_census(scan, keys)
    distinct, times = census.labels.table(scan.head)
    labels, merges = (labels, []) if labels else keys.labels(distinct, times, roles)
    y, left_out = labels.encode(distinct, 0, times)
    totals = np.bincount(y[y >= 0], times[y >= 0], len(task_of(labels).names))
    blanked: tuple[str, ...] = ()
    if encoding > 2:  # An interrupted run of 0.2 draws as it did then.
        measured = {name: n / census.sizes.total() for name, n in census.n_bytes.items()}
        blanked = tuple(name for name in scan.head.names(roles.drop) if measured.get(name, 0) > _LONG_BYTES)
        scan = replace(scan, measured=measured | dict.fromkeys(blanked, 0))
    # Where the libraries alone fill the memory, a smaller sample would not keep the limit either.
    wanted = _sample_sizes(
        totals, max(scan.capacity, _FEWEST_ROWS if scan.memory_notes() or encoding < 3 else 1000), fine
    )
    split = Split.of(scan, keys, labels, fraction, census, head, delay)

    rates, numbered = wanted / np.maximum(totals, 1), scan.source.folder is not None
    for by_position in (True,) if group_size(head) > _MOST_COPIES and rates.min() < 1 else (False, True):
        limit = np.inf if by_position else 1.5 * wanted.sum()
        draw = Draw(split, rates, seed, limit, by_position, numbered, blanked)
        kept, counts, content, failures, remarks = scan.run("Sampling", draw)
        if kept.pieces:
            pieces, *arrays = zip(*kept.pieces, strict=True)
            hashes, cells, positions = map(np.concatenate, arrays)
            sides, y = np.divmod(cells, len(rates))
            if by_position or all(_even(hashes[y == c], wanted[c]) for c in np.flatnonzero(rates < 1)):
                break
    else:
        raise InputError(f"{scan.head.name} has no labelled rows.")
    order = np.lexsort((cells, hashes))
    table = joined(scan.head, pieces, [*remarks.texts, *merges, *left_out], order, sum(census.sizes.values()))
    # An interrupted run is found by this digest, which had no counts for the gap.
    counted = counts if delay else counts[: IN_GAP * len(rates)]
    described = repr((content.tolist(), counted.tolist(), table.digest))
    digest = hashlib.sha256(described.encode()).hexdigest()[:16]
    counts, drawn = np.reshape([counts, np.bincount(cells, minlength=len(counts))], (2, len(SIDES), -1))
    odd = joined(scan.head, list(failures.rows.values())) if failures.rows else None
    return Sample(
        scan, draw, table, sides[order], counts, drawn, digest, odd, positions[order], hashes[order]
    )


def _sample_sizes(totals: np.ndarray, capacity: int, fine: bool) -> np.ndarray:
    """Starting from the rarest, give each class all its rows, up to an equal part of the remaining room."""
    room, sizes = min(capacity, _MOST_ROWS), np.zeros(len(totals))
    rarest, *others = sorted(range(len(totals)), key=lambda code: (totals[code], -code))
    sizes[rarest] = min(totals[rarest], room // len(totals))
    for done, code in enumerate(others):
        for_precision = fine * _PER_EQUAL_FRACTION * totals[code] // max(totals[rarest], 1)
        enough = max(_COMMON_ROWS // len(others), _COMMON_PER_RARE * sizes[rarest], for_precision)
        sizes[code] = min(totals[code], (room - sizes.sum()) // (len(others) - done), enough)
    return sizes


def _even(hashes: np.ndarray, expected: float) -> bool:
    """Whether a draw has neither caught large sets of copies nor missed one."""
    tolerance = 5 * np.sqrt(_MOST_COPIES * expected)
    return group_size(hashes) <= _MOST_COPIES and abs(len(hashes) - expected) <= tolerance


def refusal(recipe: Recipe) -> str | None:
    """Say why the recipe cannot be trained out of core, or give None if it can."""
    if "sampler" in recipe.slots:
        return (
            f"The sampler {recipe.slots['sampler'].component.name} needs all rows at once to find its ratios and "
            "neighbours. Out-of-core training already under-samples the common class, so leave out `sampler=`"
        )
    objective = recipe.objective
    if objective.confidence and objective.kind == "precision":
        return (
            f"A sample of the negatives cannot certify {objective.text}, because it may miss the false "
            f"alarms. Use `objective={objective.text.partition('@')[0]!r}` and read the holdout's interval"
        )
    low, high = recipe.threshold_range()
    if recipe.slots["ensembler"].component.qualified_name == "imbtk:single" and (low > 0 or high < 1):
        return (
            "A single learner's probabilities reflect the sample, in which positives are more common. So its "
            "threshold cannot be pinned or limited. Let `objective=` choose it"
        )
    return None
