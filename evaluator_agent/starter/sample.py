"""The sample suite and agent, with their comments and prose in the current language."""

from importlib.resources import files

from evaluator_agent._util.translation import N_, catalogue, current_language

# Each stands in suite.yaml or agent.py exactly as here. A phrase comes before any other that is part of it.
_PROSE = (
    N_("Run this with:  evaluator-agent run suite.yaml"),
    N_("a LangGraph graph, any Runnable, or a function"),
    N_("each case is played this many times"),
    N_("A model can judge each trial too. It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another provider."),
    N_("A tool really runs only if it is listed here. Any other must be mocked or banned."),
    N_("Please refund order 12345."),
    N_("The order is refunded once, and the reply gives the refund id."),
    N_("# for the judge"),
    N_("# in this order"),
    N_("Please refund order 70418."),
    N_("the call would be stopped, and the run would fail"),
    N_("Where is my lamp?"),
    N_("The order number is 70418."),
    N_("A starter agent. Rules stand in for its model, so that it runs with no key."),
    N_(
        "To evaluate your own agent, point `agent:` in suite.yaml at it. To give this one a real model, replace the\n"
        'ScriptedChatModel below with, say, "openai:gpt-4o-mini".'
    ),
    N_("Look up the status of an order."),
    N_("Refund a delivered order."),
    N_("This would move money. The suite mocks it, so it never runs."),
    N_("What is your order number?"),
    N_("Sorry, I couldn't do that. Please try again later."),
    N_("I have refunded order {order_id}. The refund id is {refund_id}."),
    N_("Order {order_id} is {status}, so I can't refund it."),
    N_("Order {order_id} is {status}."),
    N_("in transit"),
    N_('"delivered"'),
    N_('"unknown"'),
    N_('"refund"'),
)


def sample_file(name: str) -> str:
    text = files("evaluator_agent.starter").joinpath(name).read_text(encoding="utf-8")
    translate = catalogue(current_language()).gettext  # not `t`, as the placeholders are the agent's to fill
    for phrase in _PROSE:
        text = text.replace(phrase, translate(phrase))
    return text
