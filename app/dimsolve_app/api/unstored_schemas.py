"""The bodies and replies of the routes of unstored contexts."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from dimsolve import Description
from dimsolve_app.api.op_schemas import AnyOp, AnyResult, result_model
from dimsolve_app.api.schemas import MOST_ARMS, SMTLIB_CLAIM, Atomic, Body, DefaultMin, Ops, Results

StateName = Annotated[str, Field(description="Names the context as it now is. Send it with the next request.")]


def _arm(fact: str) -> Any:
    return {"replay": [{"op": "assume", "fact": fact}]}


class History(Body):
    """Accepted facts and scope ops, which are taken as decided and have no results."""

    default_min: DefaultMin = 0
    replay: list[SkipValidation[AnyOp]] = Field(default_factory=list)
    unverified: list[int] = Field(
        default_factory=list, description="The indices in `replay` of facts accepted unverified.", fail_fast=True
    )


class Position(History):
    """A context: the ops in `replay`, after `state`. `default_min` counts only when there is no `state`."""

    state: Annotated[str | None, Field(description="That of the last reply; null for the empty context.")] = None


class UnstoredOpsRequest(Position):
    ops: Ops
    atomic: Atomic = False


class UnstoredExportRequest(Position):
    for_default_min: Annotated[int | None, Field(description="That of the context that will run the ops.")] = 0


class UnstoredSmtlibRequest(Position):
    claim: Annotated[str | bool | None, Field(description=SMTLIB_CLAIM)] = None


class UnstoredJoinRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"arms": [_arm("n == 8"), _arm("n == 24")]}]})

    arms: Annotated[list[Position], Field(min_length=1, max_length=MOST_ARMS, fail_fast=True)]


class KnownStep(BaseModel):
    op: AnyOp
    result: AnyResult
    next: Annotated[str | None, Field(description="The state after an accepted fact or a scope op.")] = None


class KnownMove(BaseModel):
    """Where a fact leads, for a client that already has its result."""

    op: AnyOp
    next: str


class KnownState(BaseModel):
    state: str
    steps: list[KnownStep]
    moves: list[KnownMove]


class UnstoredOpsReply(BaseModel):
    state: StateName
    results: Results
    ahead: list[KnownState] = Field(default=[], description="Answers already known in `state` and states after it.")
    cut_short: Annotated[bool, Field(description="A deadline cut a result short, so do not remember them.")] = False


class UnstoredDescription(result_model(Description)):  # type: ignore[misc]
    """Everything an unstored context holds."""

    state: StateName


class UnstoredExportReply(BaseModel):
    state: StateName
    ops: Ops


class UnstoredSmtlibReply(BaseModel):
    state: StateName
    script: str
