"""Where fits run: in threads or on Dask. The results are the same."""

from imbtk.execution._open import open_backend
from imbtk.execution._threads import Backend
