"""`assist()`: a block in which PyTorch asks dimsolve what it cannot prove about shapes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from dimsolve.integrations.torch.compatibility import require_supported_torch
from dimsolve.integrations.torch.prover import connect
from dimsolve.integrations.torch.report import Failure, Question, Report

__all__ = ["Failure", "Question", "Report", "assist"]


@contextlib.contextmanager
def assist(url: str | None = None, *, token: str | None = None, effort: float | None = None) -> Iterator[Report]:
    """Help `torch.export` and `torch.compile` in this thread, and report what was asked and proved.

    Questions are answered in this process, or by the service at `url`. `effort` is each question's multiple of
    the default budget. Raises `DimsolveError` if PyTorch is missing or is not a version whose internals are known.
    """
    require_supported_torch()
    from dimsolve.integrations.torch.assistant import Assistant  # these two import the internals just checked
    from dimsolve.integrations.torch.hooks import assisted_by

    report = Report()
    with connect(url, token, effort, report) as prover, assisted_by(Assistant(prover, report)):
        yield report
