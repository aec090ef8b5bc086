"""Turns a case and a trajectory into a verdict. Nothing here imports LangGraph.

`scorer` is the entry point. It runs `case_checks` (which applies `checks`, `tool_paths`, `slots` and `safety`), adds
what the `judge` and the `verifier` found, and explains the result with `recovery` and `diagnosis`.
"""
