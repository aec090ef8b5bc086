"""Turns trial results into figures and an outcome.

One run: `results`, `summary`, `measures`, and `calibration` of the judge.
Two runs: `snapshot` and `fingerprints` decide what is comparable, `paired` and `changes` compare it, and `gate` and
`early_stopping` apply the limits. `intervals` has the statistics, and the `*report` modules the structure of the JSON.
"""
