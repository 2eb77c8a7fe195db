"""The policy with a key for every check, and with each key's meaning: for editors, suggestions and the docs."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from gate.policy.model import Policy, Registry, Segment, checks_model


def whole_policy(registry: Registry) -> type[Policy]:
    checks: Any = checks_model(*registry.items()) | None
    segment: Any = create_model("Segment", __base__=Segment, checks=(checks, None))
    segments = list[segment], Policy.model_fields["segments"]
    return create_model("Policy", __base__=Policy, checks=(checks, None), segments=segments)


def json_schema(registry: Registry) -> dict[str, Any]:
    return whole_policy(registry).model_json_schema(schema_generator=_WithMeanings)


def meanings(model: type[BaseModel]) -> dict[str, str]:
    """The string under each field, in the class and in its bases. Pydantic could find them, but at every start."""
    found: dict[str, str] = {}
    for base in (base for base in model.__mro__ if _is_written_here(base)):
        for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(base)).body[0])):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found.setdefault(name, " ".join(text.split()))
    return found


def _is_written_here(model: type) -> bool:
    """`create_model` makes classes that have no source."""
    return model.__module__.startswith("gate.") and vars(inspect.getmodule(model)).get(model.__name__) is model


class _WithMeanings(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for name, meaning in meanings(model).items():
            described["properties"][model.model_fields[name].alias or name]["description"] = meaning
        return described
