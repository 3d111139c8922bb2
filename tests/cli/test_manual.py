import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.mark.slow
def test_the_manual_shows_what_the_commands_print():
    exchanges = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", PAGE.read_text("utf-8"), re.MULTILINE)
    assert exchanges
    script = [
        f'dimsolve() {{ {shlex.quote(sys.executable)} -m dimsolve_app "$@"; }}',
        *(typed for typed, _ in exchanges),
    ]
    done = subprocess.run(["sh", "-c", os.linesep.join(script)], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("".join(shown for _, shown in exchanges), "")
