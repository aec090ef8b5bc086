"""The JSON Schema of suite files, for editors. `python -m evaluator_agent.suite.schema` writes it anew."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evaluator_agent.suite.model import Suite

SCHEMA_PATH = Path(__file__).with_name("suite.schema.json")


class _ShortFormSchema(GenerateJsonSchema):
    """Allows the short forms that loading accepts."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": ["string", "number"]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        written = super().model_schema(schema)
        return written | {"type": ["object", "string"]} if schema["cls"].short_for else written

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    suite = Suite.model_json_schema(schema_generator=_ShortFormSchema)
    definitions = suite.pop("$defs")
    for name in ("Candidate", "Metric"):  # each may be a bare name, with nothing under it
        definitions[name]["type"].append("null")
    case = {"$ref": "#/$defs/Case"}
    case_or_files = {"anyOf": [case, {"type": "string", "description": "A path or glob of files of cases."}]}
    suite["properties"]["cases"] = {"anyOf": [{"type": "array", "items": case_or_files}, {"type": "string"}]}
    suite["properties"]["$schema"] = {"type": "string"}
    schema = {
        "$schema": _ShortFormSchema.schema_dialect,
        "title": "evaluator-agent suite",
        "if": {"type": "array"},
        "then": {"items": case},
        "else": suite,
        "$defs": definitions,
    }
    return json.dumps(schema, indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA_PATH.write_text(schema_text(), encoding="utf-8")
