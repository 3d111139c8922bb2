import collections
import sys

import pytest

from dimsolve_app.cli import main

Outcome = collections.namedtuple("Outcome", "code out err")


@pytest.fixture
def dimsolve(capsys):
    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as refusal:
            code = refusal.code
        return Outcome(code, *capsys.readouterr())

    digits = sys.get_int_max_str_digits()
    yield run
    sys.set_int_max_str_digits(digits)
