"""Building and calling the chat models that the evaluator itself uses."""
