"""The message for each way in which an expected call can go wrong."""

from evaluator_agent._util.translation import N_

# For `tools_called`, which asks for no order and no arguments.
IN_ANY_ORDER = {
    "no_calls": N_("Expected a call to {tool}, but that call was not made: the agent called no tool."),
    "not_called": N_("Expected a call to {tool}, but that call was not made: the agent called {called}."),
    "wrong_tool": N_("Expected a call to {tool}, but the agent called {called}."),
    "failed": N_("Expected a call to {tool}, but the call failed: {result}."),
    "unanswered": N_("Expected a call to {tool}, but the call never got a result."),
    "rejected": N_("Expected a call to {tool}, but the call was rejected by the reviewer."),
}
ON_PATH = {
    "no_calls": N_(
        "Expected step {place} of the path to be {tool}, but that call was not made: the agent called no tool."
    ),
    "not_called": N_(
        "Expected step {place} of the path to be {tool}, but that call was not made: the agent called {called}."
    ),
    "wrong_tool": N_("Expected step {place} of the path to be {tool}, but the agent called {called}."),
    "failed": N_("Expected step {place} of the path to be {tool}, but the call failed: {result}."),
    "unanswered": N_("Expected step {place} of the path to be {tool}, but the call never got a result."),
    "rejected": N_("Expected step {place} of the path to be {tool}, but the call was rejected by the reviewer."),
    "wrong_arguments": N_("Expected step {place} of the path to be {tool} with other arguments: {differences}."),
    "out_of_order": N_("Expected step {place} of the path to be {tool}, but it came out of order, at step {step}."),
    "too_few": N_(
        "Expected step {place} of the path to be {tool}, but the path needs more such calls than the agent"
        " made ({steps})."
    ),
    "no_such_arguments": N_(
        "Expected step {place} of the path to be {tool} with {args}, but no call to it had those "
        "arguments. In the nearest, at step {step}, {differences}."
    ),
}
