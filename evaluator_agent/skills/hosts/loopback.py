"""A small JSON server on loopback: the one thing outside its sandbox that a command-line host can reach."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from evaluator_agent._util.loop import start_thread

_MAX_REQUEST_BYTES = 2**26
_POLL_SECONDS = 0.05


class HttpRequest(NamedTuple):
    path: str  # with its query
    headers: Mapping[str, str]
    body: dict[str, Any]


class HttpReply(NamedTuple):
    status: int
    content: bytes = b""
    headers: Mapping[str, str] = {"content-type": "application/json"}


def json_reply(data: Any, status: int = 200) -> HttpReply:
    return HttpReply(status, json.dumps(data).encode())


def refusal(message: str, status: int = 400) -> HttpReply:
    return json_reply({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status)


@contextmanager
def serve(answer: Callable[[HttpRequest], HttpReply]) -> Iterator[str]:
    """Answer POST requests, and yield the server's URL. Its path is a secret, as other users can reach the port."""
    prefix = f"/{secrets.token_urlsafe()}"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self._send(self._reply())

        def do_GET(self) -> None:
            self._send(refusal("Only POST is served.", 405))

        def _reply(self) -> HttpReply:
            if not secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode()):
                return refusal("There is no such path.", 404)
            try:
                length = int(self.headers["content-length"] or 0)
                body = json.loads(self.rfile.read(length)) if 0 < length <= _MAX_REQUEST_BYTES else None
            except ValueError:
                body = None
            if not isinstance(body, dict):
                return refusal(f"The body must be a JSON object of at most {_MAX_REQUEST_BYTES:,} bytes.")
            return answer(
                HttpRequest(self.path.removeprefix(prefix), {k.lower(): v for k, v in self.headers.items()}, body)
            )

        def _send(self, reply: HttpReply) -> None:
            with suppress(ConnectionError):  # the host was stopped meanwhile
                self.send_response(reply.status)
                for name, value in {**reply.headers, "content-length": str(len(reply.content))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.content)

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        start_thread(server.serve_forever, _POLL_SECONDS)
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
