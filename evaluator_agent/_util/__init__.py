"""Plumbing that every layer may use: errors, the event loop, files, references, masking and formatting."""
