"""The agents that a skill can be tried in."""
