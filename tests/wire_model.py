"""A scripted model on loopback that speaks Anthropic's Messages API and OpenAI's Responses API, in streams."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from uuid import uuid4

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def prompts(self):
        """What was said in the user's name."""
        return [
            each["content"] for each in self.body.get("input") or self.body["messages"] if each.get("role") == "user"
        ]

    @property
    def results(self):
        """The results of the tool calls so far, as JSON text."""
        items = self.body.get("input") or [
            block for each in self.body["messages"] if isinstance(each["content"], list) for block in each["content"]
        ]
        kinds = ("tool_result", "function_call_output", "custom_tool_call_output")
        return [json.dumps(item, ensure_ascii=False) for item in items if item.get("type") in kinds]


@contextmanager
def wire_model(script):
    """Yields the server, with `url` and `requests`.

    `script(request)` gives a text, an HTTP status, or a call as (tool, arguments). Text as arguments is free-form.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
            server.requests.append(request)
            reply = script(request)
            if isinstance(reply, int):
                status, kind, text = reply, "application/json", json.dumps({"error": {"message": f"Scripted {reply}"}})
            else:
                events = (_messages if "/messages" in self.path else _responses)(body["model"], reply)
                text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
                status, kind = 200, "text/event-stream"
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _messages(model, reply):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    if isinstance(reply, str):
        block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": reply}]
    else:
        block, text = (
            {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": reply[0], "input": {}},
            json.dumps(reply[1]),
        )
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in (text[:5], text[5:])]
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield from ({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _responses(model, reply):
    if isinstance(reply, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{uuid4().hex}", "name": reply[0], "input": reply[1]}
    else:
        arguments = json.dumps(reply[1])
        item = {"type": "function_call", "call_id": f"call_{uuid4().hex}", "name": reply[0], "arguments": arguments}
    if "." in item.get("name", ""):
        item["namespace"], item["name"] = item["name"].split(".")
    item |= {"id": f"item_{uuid4().hex}", "status": "completed"}
    response = {"id": f"resp_{uuid4().hex}", "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"output": [item], "usage": usage}}
