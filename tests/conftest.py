"""Live services, for the tests of any area."""

import contextlib

import pytest

from tests.service.processes import Service


@pytest.fixture(scope="session")
def service_url(tmp_path_factory):
    """One service with default settings, shared by the whole run."""
    with Service(tmp_path_factory.mktemp("service")) as service:
        yield service.url


@pytest.fixture
def start_service(tmp_path):
    """Start a service of the test's own: `start_service(tokens="a,b").url`. Those of one test share a database."""
    with contextlib.ExitStack() as running:
        yield lambda **settings: running.enter_context(Service(tmp_path, **settings))
