"""Canary releases: two versions share live traffic until a circuit breaker trips."""
