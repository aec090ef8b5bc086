"""The scripted models that commands.py names, behind a loopback endpoint. Prints its port on start."""

import asyncio
import json
import re

from stub import Json, Stub, call, text

DRAFTS = [
    {
        "id": f"draft-{number}",
        "kind": "ordinary",
        "task_description": f"Call off booking B{number}1.",
        "tools": {"cancel_booking": {"returns": f"Refund R-{number} issued."}},
        "expected": {"tools_called": ["cancel_booking"], "final_contains": [f"R-{number}"]},
    }
    for number in range(8)
]
PROPOSAL = {"why": "It skips a step.", "edits": [{"file": "prompt.md", "old": "", "new": "Always cancel first."}]}


def reply(request: Json) -> Json:
    messages = request["messages"]
    results = [text(message) for message in messages if message["role"] == "tool"]
    match request["model"], len(results):
        case "drafter", _:
            return {"content": json.dumps({"cases": DRAFTS})}
        case "proposer", _:
            return {"content": json.dumps(PROPOSAL)}
        case "chatter", 0:
            return call("run_suite", {"suite": "suite.yaml"}, "run")
        case "worker", 0 if "Works out the refund" in json.dumps(request):
            return call("activate_skill", {"name": "refunds"}, "open")
        case "worker", 1:
            script, fee = re.findall(r"/\S*refunds", results[0])[0], re.findall(r"Fee (\d+)", json.dumps(messages))[0]
            return call("execute", {"command": f"python {script}/scripts/refund.py {fee}"}, "run")
        case "worker", 2:
            return {"content": f"You get {results[-1]}"}
    return {"content": "That is all I know."}


class Models(Stub):
    async def complete(self, request: Json) -> Json:
        completion = await super().complete(request)
        if request["model"] != "judge":
            completion["choices"][0]["message"] = {"role": "assistant", **reply(request)}
        return completion


async def main() -> None:
    server = await asyncio.start_server(Models(latency=0).serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
