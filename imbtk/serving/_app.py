"""The HTTP routes, and the checks that a request must pass before the model sees it."""

import asyncio
import json
import time
from collections.abc import Mapping, Sized
from contextlib import suppress
from hmac import compare_digest
from importlib.metadata import version as installed
from importlib.resources import files
from io import BytesIO
from typing import Any

import pyarrow as pa
import yaml
from fastapi.openapi.docs import get_swagger_ui_html
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pyarrow import parquet
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router

from imbtk.core.errors import ImbtkError, InputError, redacted
from imbtk.data.cells import listing
from imbtk.runtime.requests import PARAMS, Record, example_rows, from_csv, from_json, from_parquet
from imbtk.serving._service import Service, Version, logger

MAX_BYTES, MAX_ROWS = 16 * 2**20, 10_000
#: A larger body is handled in a thread, so that it holds up no other request.
_SMALL_BYTES = 4096
_JSON, _CSV, _PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
_PARAM_TYPES: dict[str, Any] = {"double": (int, float), "string": (str,), "long": (int,)}
_DOCS = get_swagger_ui_html(openapi_url="openapi.json", title="imbtk serve", swagger_favicon_url="data:,")
_NO_TOKEN = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
#: MLflow's error code for each status. Any other status has BAD_REQUEST.
_ERROR_CODES = {
    400: "INVALID_PARAMETER_VALUE",
    401: "UNAUTHENTICATED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def make_app(service: Service, token: str | None, lifespan: Any = None) -> Router:
    busy = asyncio.Lock()

    def is_allowed(request: Request) -> bool:
        if not token:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and compare_digest(given.encode("latin-1"), token.encode())

    async def post(request: Request) -> Response:
        started, route, version = time.perf_counter(), request.scope["path"].split("/")[1], service.version
        try:
            if not is_allowed(request):
                raise _Refusal(401, _NO_TOKEN)
            body = await _body(request)
            version = service.version
            job = (service, version, route, request, body)
            if len(body) > _SMALL_BYTES:
                async with busy:
                    content = await run_in_threadpool(_answer, *job)
            else:  # while a large request holds the state, the event loop must not wait for it
                content = await run_in_threadpool(_answer, *job) if busy.locked() else _answer(*job)
            response = _response(content, version)
        except _Refusal as refusal:
            response = _error(refusal.status, str(refusal), version)
        except ImbtkError as error:
            response = _error(400 if isinstance(error, InputError) else 503, str(error), version)
        except Exception:
            logger.exception("A request to /%s failed.", route)
            response = _error(500, "The server failed on this request. Its log has the cause.", version)
        service.metrics.requests(route, response.status_code).inc()
        service.metrics.seconds(route).observe(time.perf_counter() - started)
        return response

    async def get(request: Request) -> Response:
        version = service.version
        match request.scope["path"]:
            case "/ping" | "/health":
                return _response("\n", version)
            case "/docs":
                return _response(bytes(_DOCS.body), version, "text/html")
            case "/openapi.json":
                return _response(json.dumps(_description(version if is_allowed(request) else None)), version)
            case _ if not is_allowed(request):
                return _error(401, _NO_TOKEN, version)
            case "/metrics":
                return _response(generate_latest(service.metrics.registry), version, CONTENT_TYPE_LATEST)
        facts = {"model_version": version.number, "model_uri": service.uri}
        return _response(json.dumps(facts | {"imbtk_version": installed("imbtk")}), version)

    posts = [Route(path, post, methods=["POST"]) for path in ("/invocations", "/labels", "/related/{name}")]
    gets = ("/ping", "/health", "/version", "/metrics", "/docs", "/openapi.json")
    return Router([*posts, *(Route(path, get) for path in gets)], lifespan=lifespan)


def _response(content: str | bytes, version: Version, kind: str = _JSON, status: int = 200) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(content, status, {"X-Model-Version": version.name, **challenge}, kind)


def _error(status: int, message: str, version: Version) -> Response:
    message = redacted(message[:2000]).replace("the data frame", "the request")
    content = {"error_code": _ERROR_CODES.get(status, "BAD_REQUEST"), "message": message}
    return _response(json.dumps(content), version, status=status)


def _check_size(n_bytes: int = 0, n_rows: int = 0) -> None:
    if n_bytes > MAX_BYTES or n_rows > MAX_ROWS:
        limits = f"A request may have up to {MAX_BYTES // 2**20} MiB and {MAX_ROWS:,} rows."
        raise _Refusal(413, f"{limits} Send several requests, or score a file with `imbtk predict`.")


async def _body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():  # a chunked body states no length
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise _Refusal(400, "The client left before it had sent the request.") from None
    return bytes(body)


def _answer(service: Service, version: Version, route: str, request: Request, body: bytes) -> str:
    if request.scope["query_string"]:
        raise InputError(
            f"The URL takes no parameters, and has {listing(request.query_params)}. In JSON, they go under 'params'."
        )
    rows, params = _parsed(body, request.headers.get("content-type", ""))
    columns = [v for v in rows.values() if isinstance(v, list)] if isinstance(rows, Mapping) else [rows]
    _check_size(n_rows=max((len(values) for values in columns if isinstance(values, Sized)), default=0))
    options = _options(params, PARAMS if route == "invocations" else {})
    if route == "invocations":
        return json.dumps({"predictions": service.predict(version, rows, options)}, default=str)
    if route == "labels":
        return json.dumps({"accepted": service.label(version, rows)})
    return json.dumps({"accepted": service.add(version, request.path_params["name"], rows)})


def _parsed(body: bytes, content_type: str) -> tuple[Any, Any]:
    """Parse a body. Return its rows and its `params`."""
    kind, _, rest = content_type.lower().replace(" ", "").partition(";")
    if kind not in (_JSON, _CSV, _PARQUET) or rest not in ("", "charset=utf-8"):
        raise _Refusal(
            415, f"The Content-Type must be {_JSON} or {_CSV} in UTF-8, or {_PARQUET}; got {content_type!r}."
        )
    if kind == _PARQUET:
        with suppress(pa.ArrowException, OSError):  # `from_parquet` says what is wrong
            footer = parquet.read_metadata(BytesIO(body))
            unpacked = sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups))
            _check_size(unpacked, footer.num_rows)
        return from_parquet(BytesIO(body)), None
    try:
        content = body.decode() if kind == _CSV else json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid {kind} in UTF-8: {error}") from error
    if kind == _CSV:
        return from_csv(content, MAX_ROWS + 1), None
    params = content.pop("params", None) if isinstance(content, dict) else None
    if not isinstance(content, dict) or (rows := from_json(content)) is None:
        raise InputError(
            "The request must be a JSON object with optional 'params' and exactly one of: 'dataframe_records' (a list of "
            "records), 'dataframe_split' (with 'columns' and 'data'), 'instances' and 'inputs'."
            + (f" It has {listing(content)}." if content and isinstance(content, dict) else "")
        )
    return rows, params


def _options(params: Any, known: Mapping[str, str]) -> Record:
    if params is None:
        return {}
    if not isinstance(params, dict):
        raise InputError("'params' must be a JSON object, such as {\"probability_threshold\": 0.5}.")
    for name, value in params.items():
        if name not in known:
            raise InputError(f"{name!r} is not a parameter. This route takes {listing(known) or 'none'}.")
        if value is not None and type(value) not in _PARAM_TYPES[known[name]]:
            raise InputError(f"The parameter {name!r} must be of type {known[name]}; got {value!r}.")
    return {name: value for name, value in params.items() if value is not None}


def _description(version: Version | None) -> dict[str, Any]:
    """The OpenAPI document. The model's columns are shown only to a client that may use it."""
    document = yaml.safe_load((files(__package__) / "openapi.yaml").read_text())
    document["info"]["version"] = installed("imbtk")
    if version:
        (row,) = json.loads(example_rows(version.model.schema, 1).to_json(orient="records"))
        document["components"]["schemas"]["Row"] |= {"properties": {k: {} for k in row}, "examples": [row]}
    return document
