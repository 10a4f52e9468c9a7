"""Columns that are made from each entity's earlier events, for a whole table or for one event at a time."""

from imbtk.data.history._batch import (
    Step,
    add_history,
    check_related,
    keys_of,
    open_in_memory,
    scoring_step,
    unused_tables,
)
from imbtk.data.history._definition import OUTCOMES, PAST, ROWS, History, with_tuples
from imbtk.data.history._events import InMemory, Opened, options_for, related_tables, times
from imbtk.data.history._infer import EventOptions, training_step
from imbtk.data.history._lengths import local_time, on_clock, parse_length, parse_time, time_in_words, unit_of
from imbtk.data.history._live import Event, LiveHistory
