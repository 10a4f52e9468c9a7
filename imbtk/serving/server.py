"""Runs the server: the socket, the threads that follow the alias and write the log, and the shutdown."""

import logging
import os
import socket
import threading
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from typing import Any

import uvicorn

import imbtk.runtime.kernels  # noqa: F401  (once the kernels are loaded, even single rows use them)
from imbtk.core.errors import ImbtkWarning, InputError
from imbtk.serving._app import make_app
from imbtk.serving._log import Log
from imbtk.serving._service import Service, logger

__all__ = ["Log", "Service", "required_token", "run_server"]
_FLUSH_SECONDS = 1.0


def required_token(host: str, allow_anonymous: bool) -> str | None:
    """The bearer token that clients must send. Without one, only loopback is allowed."""
    token = os.environ.get("IMBTK_SERVE_TOKEN", "").strip() or None
    is_loopback = host == "localhost"
    with suppress(ValueError):
        is_loopback = ip_address(host).is_loopback
    if not (token or is_loopback or allow_anonymous):
        raise InputError(
            f"With `host={host!r}`, other machines could score rows and send labels. Put a token in the environment "
            "variable IMBTK_SERVE_TOKEN, or pass `allow_anonymous=True` if a proxy checks each request."
        )
    return token


def run_server(start: Callable[[], Service], host: str, port: int, token: str | None, poll: float) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    if not logger.hasHandlers():
        logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.setLevel(logging.INFO)
    service, stopped = start(), threading.Event()

    def repeat(task: Callable[[], None], seconds: float) -> None:
        while not stopped.wait(seconds):
            task()

    @asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        writer = threading.Thread(target=repeat, args=(service.flush, _FLUSH_SECONDS), daemon=True)
        writer.start()
        if service.alias:
            threading.Thread(target=repeat, args=(service.follow, poll), daemon=True).start()
        yield
        stopped.set()
        writer.join()
        service.flush(last=True)

    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        text = f"The server cannot listen on {shown}:{port}: {error}. Change `port=` or `host=`."
        raise InputError(text) from error
    # asyncio does not set this on a socket that it is given, and each response would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{shown}:{listener.getsockname()[1]}"
    logger.info("Listening on %s. %s/docs describes the routes.", address, address)
    settings = uvicorn.Config(
        make_app(service, token, lifespan),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    with listener, warnings.catch_warnings(), suppress(KeyboardInterrupt):
        warnings.simplefilter("always", ImbtkWarning)
        warnings.showwarning = service.show_warning
        uvicorn.Server(settings).run([listener])
