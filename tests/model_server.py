"""A real HTTP server that speaks the chat completions protocol. Only its replies are scripted."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

GOOD_VERDICT = json.dumps({"correctness": 5, "process": 5, "efficiency": 5, "reason": "Done as asked."})


class Failure(NamedTuple):
    status: int
    message: str = "no"
    headers: dict | None = None
    body: Any = None  # in place of OpenAI's


def rate_limited(at_once, seconds, answer):
    """A reply that takes this long, and is a 429 while too many others are under way."""
    room = threading.Semaphore(at_once)

    def reply(request):
        if not room.acquire(blocking=False):
            return Failure(429)
        time.sleep(seconds)
        room.release()
        return answer

    return reply


class ModelServer(ThreadingHTTPServer):
    """`reply(request)` returns text, an assistant message (which may hold `usage` and `finish_reason`) or a Failure.

    It answers in a stream, or as the Responses API does, if it is asked so.
    """

    key = "test-key-0123456789"
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.reply = lambda request: GOOD_VERDICT

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that time out or get killed hang up on us."""


def as_deltas(message):
    yield {"role": "assistant"}
    for name in ("reasoning_content", "content"):
        if text := message.get(name):
            yield from ({name: text[:3]}, {name: text[3:]})
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [call | {"index": index}]}


def as_items(message):
    calls = [{"type": "function_call", "call_id": c["id"], **c["function"]} for c in message.get("tool_calls", ())]
    text = {"type": "output_text", "text": message.get("content"), "annotations": []}
    return calls or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, Failure):
            return self.send_json(
                reply.status, reply.body or {"error": {"message": reply.message}}, reply.headers or {}
            )
        message = {"role": "assistant"} | ({"content": reply} if isinstance(reply, str) else reply)
        usage = message.pop("usage", {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15})
        finish = message.pop("finish_reason", "tool_calls" if message.get("tool_calls") else "stop")
        choice = {"index": 0, "message": message, "finish_reason": finish}
        body = {"id": f"c{len(self.server.requests)}", "object": "chat.completion", "created": 1, "usage": usage}
        body["model"] = request["model"]
        if self.path.endswith("/responses"):
            return self.send_json(200, body | {"usage": None, "status": "completed", "output": as_items(message)}, {})
        if request.get("stream"):
            chunks = [{"choices": [{"index": 0, "delta": delta}], "usage": None} for delta in as_deltas(message)]
            chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": None}]
            chunks += [{"choices": []}] * bool(request.get("stream_options"))
            events = "".join(f"data: {json.dumps(body | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
            return self.send_json(200, events, {"content-type": "text/event-stream"})
        return self.send_json(200, body | {"choices": [choice]}, {})

    def send_json(self, status, body, headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        """Quiet."""
