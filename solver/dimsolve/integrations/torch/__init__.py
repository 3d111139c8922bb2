"""`assist()`: a block in which PyTorch asks dimsolve what it cannot prove about shapes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from dimsolve.integrations.prover import connect
from dimsolve.integrations.report import Failure, Question, Report
from dimsolve.integrations.torch.compatibility import PYTORCH

__all__ = ["Failure", "Question", "Report", "assist"]


@contextlib.contextmanager
def assist(url: str | None = None, *, token: str | None = None, effort: float | None = None) -> Iterator[Report]:
    """Help `torch.export` and `torch.compile` in this thread, and report what was asked and proved.

    Questions are answered in this process, or by the service at `url`. `effort` is each question's multiple of
    the default budget. Raises `DimsolveError` if PyTorch is missing or is not a version whose internals are known.
    """
    PYTORCH.require()
    from dimsolve.integrations.torch.assistant import Assistant  # these two import the internals just checked
    from dimsolve.integrations.torch.hooks import assisted_by

    with connect(url, token, effort) as prover, assisted_by(Assistant(prover)):
        yield prover.report
