"""Running trials: agent adapters, isolation, the tool policy, time limits and workers. Start at runner.py."""
