"""Where fits and passes run: in threads or on Dask. The results are the same."""

from imbtk.training.execution._open import each_partition, open_backend, run_pass, thread_count, worker_memory
from imbtk.training.execution._pieces import Pass, Piece, Sums, total
from imbtk.training.execution._threads import Backend
