import asyncio
import contextlib
import json
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from imbtk.api.loading import as_model
from imbtk.serving._app import make_app
from imbtk.serving.server import Log, Service


class InProcess:
    """Sends requests to the server's application without a socket."""

    def __init__(self, model, token=None, log=None, **history):
        self.service = Service(model, as_model, log and Log(log), **history)
        self._app = make_app(self.service, token)

    def send(self, path, body=None, **headers):
        """A POST if there is a body: JSON, bytes, or an iterator of chunks."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        chunks, sent = iter([body or b""] if isinstance(body, bytes | None) else body), []
        headers = {"content_type": "application/json"} | headers
        path, _, query = path.partition("?")
        scope = {"type": "http", "method": "GET" if body is None else "POST", "path": path}
        scope["query_string"] = query.encode()
        scope["headers"] = [
            (name.replace("_", "-").encode(), text.encode()) for name, text in headers.items()
        ]

        async def receive():
            chunk = next(chunks, None)
            return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

        async def respond(message):
            sent.append(message)

        asyncio.run(self._app(scope, receive, respond))
        text = sent[1]["body"].decode()
        return SimpleNamespace(
            status=sent[0]["status"],
            version=dict(sent[0]["headers"]).get(b"x-model-version", b"").decode(),
            text=text,
            json=json.loads(text, parse_constant=pytest.fail) if text.startswith("{") else None,
        )

    def rows(self, path, records, **params):
        return self.send(path, {"dataframe_records": records, **({"params": params} if params else {})})

    def scores(self, records):
        response = self.rows("/invocations", records)
        assert response.status == 200, response.text
        return [row["score"] for row in response.json["predictions"]]

    def metric(self, name, **labels):
        return self.service.metrics.registry.get_sample_value(f"imbtk_{name}", labels)


@pytest.fixture
def in_process():
    return InProcess


@pytest.fixture
def redis_url(free_port, missing, tmp_path):
    """An empty Redis or Valkey server on loopback."""
    import redis

    if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
        missing("redis-server")
    command = [program, "--bind", "127.0.0.1", "--port", str(free_port), "--save", "", "--dir", str(tmp_path)]
    process, url = subprocess.Popen(command, stdout=subprocess.DEVNULL), f"redis://127.0.0.1:{free_port}/0"
    try:
        for _ in range(300):
            with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
                client.ping()
                break
            time.sleep(0.05)
        yield url
    finally:
        process.kill()
        process.wait()
