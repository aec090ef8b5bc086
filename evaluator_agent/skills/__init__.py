"""Evaluates Agent Skills. `evaluation.py` is the entry point, and `lint.py` holds the checks that need no model."""
