"""Tables that do not fit in memory: counted, sampled and scored in passes over their partitions."""

from imbtk.training.out_of_core._history import InPieces, open_tables, run_step
from imbtk.training.out_of_core._sample import Sample, draw_sample, refusal
from imbtk.training.out_of_core._scan import Remarks, Resources, Scan, open_source
from imbtk.training.out_of_core._scoring import Scoring, portable, score_all, score_held, unlabelled_sums
from imbtk.training.out_of_core._split import HELD, NEITHER, TRAINING
