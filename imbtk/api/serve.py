"""`imbtk serve`."""

import os
from functools import partial
from typing import Any

from imbtk.api._command import command
from imbtk.api.loading import as_model
from imbtk.core.errors import InputError
from imbtk.serving.server import Log, Service, required_token, run_server


@command
def serve(
    model: Any,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    allow_anonymous: bool = False,
    log: str | os.PathLike[str] | None = None,
    poll: float = 5.0,
    state: str | os.PathLike[str] | None = None,
    past: Any = None,
    related: Any = (),
) -> None:
    """Score rows over HTTP until Ctrl-C or SIGTERM. A model that is named by an alias is replaced when the alias moves.

    Examples
    --------
    >>> import imbtk
    >>> imbtk.serve("models:/fraud@champion", port=8000, log="served")  # doctest: +SKIP
    """
    token = required_token(host, allow_anonymous)
    if not 0 < poll < 1e6:
        raise InputError(f"`poll=` must be a number of seconds above 0; got {poll!r}.")
    start = partial(Service, model, as_model, None if log is None else Log(log), state, past, related)
    run_server(start, host, port, token, poll)
