import re
import runpy
from pathlib import Path

from dimsolve.context.catalog import OPS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current():
    generated = runpy.run_path(str(DOCS / "generate_reference.py"))["render"]()
    assert (DOCS / "reference.md").read_text("utf-8") == generated, "run: python docs/generate_reference.py"


def test_every_op_has_an_entry_and_every_link_one_target():
    page = (DOCS / "reference.md").read_text("utf-8")
    anchors = [title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page, re.MULTILINE)]
    assert [name for name in {*OPS, *re.findall(r"\]\(#(.*?)\)", page)} if anchors.count(name) != 1] == []
