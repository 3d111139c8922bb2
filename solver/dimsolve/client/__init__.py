"""`Context`'s methods, results and exceptions, over HTTP."""

from dimsolve.client.client import Client
from dimsolve.client.connection import ServiceError
from dimsolve.client.context import RemoteContext
from dimsolve.context.batch import Batch, Pending

__all__ = ["Batch", "Client", "Pending", "RemoteContext", "ServiceError"]
