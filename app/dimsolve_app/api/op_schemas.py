"""A pydantic model for each op and each result, made from the catalog.

They state the wire format. Ops are checked by the catalog itself, from the same definitions, so that
the service, the `run` command and the library refuse the same things in the same words.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
import types
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel, ConfigDict, Field, create_model

from dimsolve.arguments import MAX_EFFORT
from dimsolve.context.catalog import OPS, Op, fields_of
from dimsolve.context.catalog import Field as OpField
from dimsolve.results import Reason, Result

_RESULT_MODELS: dict[type[Result], type[BaseModel]] = {}
_MARKS = {
    "expr": Field(description="An expression.", examples=["n + 1"]),
    "claim": Field(description="A claim.", examples=["n > 1"]),
    "effort": Field(description="A multiple of the default budget.", ge=0, le=MAX_EFFORT),
}


def any_of(members: Iterable[Any]) -> Any:
    return functools.reduce(operator.or_, members)


def _pydantic_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Annotated[_pydantic_type(arguments[0]), _MARKS.get(arguments[1])]
    if origin in (Union, types.UnionType):
        return any_of(map(_pydantic_type, arguments))
    if origin in (list, tuple):
        return types.GenericAlias(list, _pydantic_type(arguments[0]))
    if origin in (dict, Mapping):
        return types.GenericAlias(dict, (str, _pydantic_type(arguments[1])))
    if is_typeddict(annotation):
        return _record_model(annotation)
    return result_model(annotation) if inspect.isclass(annotation) and issubclass(annotation, Result) else annotation


@functools.cache
def _record_model(record: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (_pydantic_type(f.json_type), _default(f)) for name, f in fields_of(record).items()}
    config = ConfigDict(extra="forbid", strict=True)
    return create_model(record.__name__, __doc__=inspect.getdoc(record), __config__=config, **fields)


def result_model(result: type[Result]) -> type[BaseModel]:
    """One model for each class, so that the schema names it once."""
    if result not in _RESULT_MODELS:
        _RESULT_MODELS[result] = _new_result_model(result)
    return _RESULT_MODELS[result]


def _new_result_model(result: type[Result]) -> type[BaseModel]:
    hints = get_type_hints(result)
    fields: dict[str, Any] = {
        field.name: (_pydantic_type(hints[field.name]), ... if _is_sent_always(field) else field.default)
        for field in dataclasses.fields(result)
    }
    return create_model(result.__name__, __doc__=inspect.getdoc(result), **fields)


def _is_sent_always(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING or bool(field.metadata.get("sent_always"))


class Refused(BaseModel):
    """A fact that earlier facts rule out. Nothing was changed. `detail` says why when the fact cannot hold at all."""

    ok: Literal[False]
    conflict: list[result_model(Reason)]  # type: ignore[valid-type]
    irreducible: bool = True
    detail: str | None = None


def outcome_type(op: Op) -> Any:
    """A question can be refused too, when the facts in its `given` conflict."""
    return result_model(op.result) if op.kind == "scope" else any_of([result_model(op.result), Refused])


def _request_model(op: Op, suffix: str, /, **more: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (_pydantic_type(f.json_type), _default(f)) for name, f in op.fields.items()}
    name = op.name.title().replace("_", "") + suffix
    return create_model(name, __doc__=op.doc, __config__=ConfigDict(extra="forbid", strict=True), **more, **fields)


def _default(field: OpField) -> Any:
    if field.required:
        return ...
    # A factory keeps the default out of the schema, which is right where leaving a field out differs from null.
    return field.default if isinstance(field.default, bool | int | str) else Field(default_factory=lambda: None)


FIELDS_MODELS = {name: _request_model(op, "Fields") for name, op in OPS.items()}
OP_MODELS = {name: _request_model(op, "Op", op=(Literal[name], ...)) for name, op in OPS.items()}

AnyOp: Any = Annotated[any_of(OP_MODELS.values()), Field(discriminator="op")]
AnyResult: Any = any_of(outcome_type(op) for op in OPS.values())
