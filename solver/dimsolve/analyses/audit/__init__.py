"""A second opinion on each answer in a sequence of ops, from an SMT solver that is given the facts as written.

Nothing here uses the normal form, the stores or the decision procedures, so a fault in them cannot hide itself.
"""

from dimsolve.analyses.audit.auditor import Refutation, Report, audit

__all__ = ["Refutation", "Report", "audit"]
