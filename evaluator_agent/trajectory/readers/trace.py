"""Makes a trajectory of the spans of one trace."""

from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.readers.assembly import assemble, end_with, has_counts
from evaluator_agent.trajectory.readers.dialects import Message
from evaluator_agent.trajectory.readers.payloads import ANSWER_KEYS, PAUSES, REQUEST_KEYS, is_structured, spoken
from evaluator_agent.trajectory.readers.spans import Span, unwrap
from evaluator_agent.trajectory.readers.walk import Agent, Story


def trajectory_of(tops: list[Span]) -> Trajectory | None:
    """None where the spans show no agent at work, as in the trace of a health check."""
    story = Story()
    agent = Agent(story, inside=None)
    for top in tops:
        unwrap(top)
        _tell(agent, top)
    if not any(message["role"] != "user" for message in story.messages) and not story.uses:
        return None
    trajectory = assemble(story.messages, story.uses)
    trajectory.system_prompt, trajectory.tools = "\n\n".join(filter(None, story.prompts)), story.tools
    for event in trajectory.events:
        event.message_index = None
    moments = [moment for top in tops for span in (top, *top.children) for moment in (span.start, span.end) if moment]
    trajectory.seconds = max(moments, default=0) - min(moments, default=0) or None
    if story.error:
        end_with(trajectory, "interrupted" if story.error.startswith(PAUSES) else "crashed", story.error)
    return trajectory


def _tell(agent: Agent, top: Span) -> None:
    """The outermost input is what the user asked, and the outermost output is what the user was given."""
    story, frames = agent.story, [] if agent.is_tool(top) else _frames(top)
    messages_before, uses_before = len(story.messages), len(story.uses)
    requests = (spoken(frame.input, "user", REQUEST_KEYS) for frame in frames)
    agent.request = next((found for found in requests if found and not is_structured(found[-1]["content"])), [])
    agent.visit(top)
    agent.hear_request(top)
    output = next(filter(None, (spoken(frame.output, "assistant", ANSWER_KEYS) for frame in frames)), [])
    if told := [m for m in story.messages[messages_before:] if m["role"] != "user" and not m["inside"]]:
        _conclude(agent, told, output, top)
    else:
        asked = max((place for place, message in enumerate(output) if message["role"] == "user"), default=-1)
        agent.replay(output[asked + 1 :] if story.messages else output, top)
    # An agent's own count is the sum of its models', so it serves only where they have none.
    if not any(map(has_counts, story.uses[uses_before:])):
        story.uses += [frame.use for frame in frames if frame.use.input_tokens or frame.use.output_tokens][:1]
    story.error = next((frame.error for frame in frames if frame.error), story.error)


def _conclude(agent: Agent, told: list[Message], output: list[Message], top: Span) -> None:
    given = [message["content"] for message in output if message["role"] == "assistant" and message["content"]]
    if given and any(message["role"] == "user" for message in output):
        # The output is the whole conversation, so what it leaves out was a router's or a planner's.
        shown = set(given)
        for message in told:
            message["internal"] = message["content"] not in shown
    if not given or any(m["role"] == "assistant" and m["content"].strip() == given[-1].strip() for m in told):
        return
    # Structured output, or a framework's result object, is the last reply over again.
    ends_in_reply = told[-1]["role"] == "assistant" and not told[-1]["tool_calls"]
    if not (ends_in_reply and is_structured(given[-1])):
        agent.say({"role": "assistant", "content": given[-1], "tool_calls": []}, top.end)


def _frames(top: Span) -> list[Span]:
    """The spans that hold all of the work, outermost first."""
    frames = []
    while top.kind == "other":
        frames.append(top)
        if len(top.children) != 1:
            break
        top = top.children[0]
    return frames
