"""Rust's `regex`, which pydantic brings. It reads a text once, but has no look-arounds and says only yes or no."""

from collections.abc import Callable

from pydantic_core import SchemaValidator, core_schema


def matcher(expression: str) -> Callable[[str | bytes], bool]:
    """Tests whether the expression is in a text. It says no to one that is not valid Unicode, such as half an emoji."""
    return SchemaValidator(core_schema.str_schema(pattern=expression, regex_engine="rust-regex")).isinstance_python
