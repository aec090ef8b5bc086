"""Shadowing: a candidate gets real requests, none of its calls is executed, and it is compared with the recording."""
