"""The evaluator as a LangGraph state machine: one file for each node, wired together in `builder.py`."""
