"""Tables that do not fit in memory: counted, sampled and scored in passes over their partitions."""

from imbtk.passes._fresh import fresh_negatives
from imbtk.passes._limits import check_passes, refusal
from imbtk.passes._sample import Sample, draw_sample
from imbtk.passes._scan import Remarks, Resources, Scan, open_source
from imbtk.passes._scoring import Scoring, portable, score_all, score_held
