"""The bodies, queries and replies of the routes."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationInfo, field_validator, model_validator

from dimsolve.results import Reason
from dimsolve.tensors.results import Description
from dimsolve_app.api.op_schemas import AnyOp, AnyResult, result_model

MOST_ARMS = 256
SMTLIB_CLAIM = "The SMT-LIB script is then `unsat` exactly when this claim holds wherever it is defined."
_EXAMPLE_OPS: Any = [{"op": "assume", "fact": "n == 8*k"}, {"op": "check", "claim": "n % 4 == 0"}]

Ops = Annotated[list[SkipValidation[AnyOp]], Field(description="They run in order.", examples=[_EXAMPLE_OPS])]
Results = Annotated[list[AnyResult], Field(description="One for each op that ran.")]
DefaultMin = Annotated[int | None, Field(description="The least value of an undeclared symbol; null for none.")]
IfVersion = Annotated[int | None, Field(description="Answer 409 unless the context is at this version.")]
Atomic = Annotated[bool | None, Field(description="A conflict is the last result, and undoes the batch.")]
Version = Annotated[int, Field(description="Rises by one with each request that changes the context.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SolveRequest(Body):
    ops: Ops
    default_min: DefaultMin = 0


class CreateRequest(Body):
    """At most one of `default_min`, `fork` and `join`. The ops then run on the new context."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ops": _EXAMPLE_OPS}]})

    ops: Ops | None = None
    default_min: DefaultMin = 0
    fork: Annotated[str | None, Field(description="The id of a context to copy.")] = None
    join: Annotated[
        Annotated[list[str], Field(min_length=1, max_length=MOST_ARMS, fail_fast=True)] | None,
        Field(description="The ids of contexts, all of whose models the new one admits."),
    ] = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if ("default_min" in self.model_fields_set) + (self.fork is not None) + (self.join is not None) > 1:
            raise ValueError("give only one of default_min, fork and join")
        return self


class OpsRequest(Body):
    ops: Ops
    if_version: IfVersion = None
    atomic: Atomic = False


class NoQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OpQuery(NoQuery):
    if_version: IfVersion = None


class ExportQuery(NoQuery):
    format: Literal["ops", "smtlib"] = "ops"
    claim: Annotated[str | None, Field(description=SMTLIB_CLAIM)] = None
    default_min: Annotated[
        int | Literal["null"] | None, Field(description="That of the context that will run the ops, if it differs.")
    ] = None

    @field_validator("claim")
    @classmethod
    def _is_for_a_script(cls, claim: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("format") != "smtlib":
            raise ValueError("it goes only with format=smtlib")
        return claim


class ListQuery(NoQuery):
    limit: Annotated[int, Field(description="The most contexts in the reply.", ge=1, le=1000)] = 100
    after: Annotated[str | None, Field(description="The `next` of the reply before.", pattern="^[0-9a-f]{32}$")] = None


GRAPH_FORMS = ("output", "chakra", "csv", "report")  # the options that make the reply a file


class InferQuery(NoQuery):
    """The options of `dimsolve.graph.infer` that name no file, and what to do with the result."""

    given: Annotated[list[str], Field(description="Facts about the input dims.")] = []
    constant_initializers: Annotated[bool, Field(description="Treat inputs with a default as constants.")] = False
    at: Annotated[str | None, Field(description="Sizes to evaluate costs at, as `batch=8,seq=512`.")] = None
    fit: Annotated[str | None, Field(description="A memory budget, as `16GiB`.")] = None
    maximize: Annotated[str | None, Field(description="The dim to make as large as fits.")] = None
    shard: Annotated[list[str], Field(description="Dims to list shard degrees for, as `TENSOR:AXIS`.")] = []
    plan: Annotated[bool, Field(description="Add the buffer plan.")] = False
    simplify: Annotated[bool, Field(description="Take the needless nodes out of `output`, and list them.")] = False
    output: Annotated[bool, Field(description="Reply with the ONNX model, its shapes written in.")] = False
    chakra: Annotated[bool, Field(description="Reply with a Chakra execution trace at the sizes of `at`.")] = False
    csv: Annotated[bool, Field(description="Reply with the node table as CSV.")] = False
    report: Annotated[bool, Field(description="Reply with the report, as one HTML page.")] = False
    keep: Annotated[bool, Field(description="Store the filled context, and add its `id`.")] = False

    @field_validator(*GRAPH_FORMS)
    @classmethod
    def _is_the_only_form(cls, wanted: bool, info: ValidationInfo) -> bool:
        for form in GRAPH_FORMS:
            if wanted and info.data.get(form):
                raise ValueError(f"a reply has one form, so leave out {form} or {info.field_name}")
        return wanted

    @field_validator("keep")
    @classmethod
    def _has_room_for_id(cls, keep: bool, info: ValidationInfo) -> bool:
        for form in GRAPH_FORMS:
            if keep and info.data.get(form):
                raise ValueError(f"only a JSON reply has a place for the id, so leave out {form} or keep")
        return keep


class SolveReply(BaseModel):
    results: Results


class OpsReply(BaseModel):
    version: Version
    results: Results


class CreateReply(OpsReply):
    id: str


class ContextReply(result_model(Description)):  # type: ignore[misc]
    """Everything a context holds."""

    version: Version


class ListedContext(BaseModel):
    id: str
    version: Version
    updated: Annotated[datetime, Field(description="Its last change, or a later use; expiry counts from here.")]


class ListReply(BaseModel):
    contexts: list[ListedContext]
    next: Annotated[str | None, Field(description="The `after` for the rest; null when there are no more.")]


class ExportReply(BaseModel):
    """A body for `POST /v1/contexts` that rebuilds the context."""

    default_min: DefaultMin
    ops: Ops


class GraphTensor(BaseModel):
    shape: list[int | str | None] | None
    dtype: str | None = None


class GraphReply(BaseModel):
    """Every tensor's shape, and what the input sizes must satisfy. docs/graphs.md has each field."""

    model_config = ConfigDict(extra="allow")

    tensors: dict[str, GraphTensor]
    requires: list[result_model(Reason)]  # type: ignore[valid-type]
    unsupported: list[dict[str, Any]]
    cost: dict[str, Any] | None = None
    id: Annotated[str | None, Field(description="With `keep=true`, the stored context.")] = None


class Health(BaseModel):
    status: Literal["ok"]


class ProblemDocument(BaseModel):
    """An RFC 9457 problem. Programs should test `code`, which is stable."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    op_index: Annotated[int | None, Field(description="The op at fault, from 0.")] = None
    column: Annotated[int | None, Field(description="The place in its expression, from 1.")] = None
    version: Annotated[int | None, Field(description="On a 409, the context's version.")] = None
