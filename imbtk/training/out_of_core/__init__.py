"""Out-of-core training. A table that does not fit in memory is read once to count, once to sample and once to score."""

from imbtk.training.out_of_core._history import InPieces, open_tables, run_step
from imbtk.training.out_of_core._sample import Sample, draw_sample, refusal
from imbtk.training.out_of_core._scan import Remarks, Resources, Scan, open_source
from imbtk.training.out_of_core._scoring import Scoring, portable, score_all, score_held, unlabelled_sums
from imbtk.training.out_of_core._split import HELD, NEITHER, TRAINING
