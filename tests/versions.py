"""Marks for tests of a feature that the lowest supported version of another library does not have."""

from inspect import signature

import pytest


def needs_parameter(function, name):
    reason = f"this version's {function.__name__} has no `{name}`"
    return pytest.mark.skipif(name not in signature(function).parameters, reason=reason)


def needs_name(owner, name):
    return pytest.mark.skipif(not hasattr(owner, name), reason=f"this version's {owner.__name__} has no `{name}`")
