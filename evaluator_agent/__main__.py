"""Runs the command line as `python -m evaluator_agent`."""

from evaluator_agent.cli import main

if __name__ == "__main__":
    main()
