"""Builds and calls the chat models that the evaluator uses. Importing these modules loads no model library."""
