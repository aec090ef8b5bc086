"""Tools for live traffic: recording it, mining cases from it, shadowing a candidate, and canary releases."""
