"""A report within the front page."""

import os

import pytest

from tests.graph.graphs import MODELS, model
from tests.pages.front_page import enter_report, settle, submit, upload
from tests.pages.models import MARKUP, model_with_markup
from tests.pages.report_page import totals, type_sizes

pytestmark = pytest.mark.slow

RESNET = MODELS / "resnet_ts11.onnx"
STABLEHLO = """module @jit_double {
  func.func public @main(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
    %0 = stablehlo.add %arg0, %arg0 : tensor<2x3xf32>
    return %0 : tensor<2x3xf32>
  }
}
"""


def drop(browser, name, source):
    script = """const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(arguments[1])], arguments[0]));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer: files, bubbles: true }));"""
    browser.run(script, name, list(source.SerializeToString()))
    browser.driver.switch_to.default_content()
    browser.wait(lambda: browser.text("#model-name") == name)
    settle(browser)


def test_a_model_dropped_on_the_page_or_on_a_report_gets_its_report(page):
    drop(page, "first.onnx", model("float[n] x", "y = Relu(x)"))
    enter_report(page)
    drop(page, "markup.onnx", model_with_markup())
    enter_report(page)
    assert f"y {MARKUP}" in page.text("#outputs")
    assert f"Conv node {MARKUP}" in page.text("#requires")
    assert page.run("return [window.ran, window.origin]") == [None, "null"]
    page.wait(lambda: page.run("return innerHeight >= document.body.offsetHeight"))


def test_a_stablehlo_file_gets_its_report(page, tmp_path):
    (tmp_path / "double.mlir").write_text(STABLEHLO)
    assert ".mlir" in page.find("#model").get_attribute("accept")
    upload(page, tmp_path / "double.mlir")
    enter_report(page)
    assert "[2, 3]" in page.text("#outputs")


def test_a_saved_report_keeps_the_sizes_and_the_models_name(page):
    upload(page, RESNET)
    enter_report(page)
    type_sizes(page, batch=5, h=75)
    page.type("#budget", "8GiB")
    before = totals(page), page.text("#fit")
    page.driver.switch_to.default_content()
    page.find("#download").click()
    page.driver.get(page.downloaded("resnet_ts11.html").as_uri())
    assert (page.text("#title"), (totals(page), page.text("#fit"))) == ("resnet_ts11.onnx", before)
    assert [field.get_property("value") for field in page.find_all("#sizes input")] == ["5", "75", "64"]


def test_a_bad_model_is_explained(page, tmp_path):
    upload(page, RESNET)
    submit(page, "#given", "h == 0")
    assert "This model cannot run" in page.text("#model-answer")
    assert "Conv /model/resnet/embedder" in page.text("#model-answer")
    assert (page.texts("iframe"), page.find("#download").is_displayed()) == ([], False)

    (tmp_path / "notes.onnx").write_text("not a model")
    upload(page, tmp_path / "notes.onnx")
    assert "ONNX" in page.text("#model-answer .problem")


def test_a_file_that_has_changed_is_read_anew_or_named_as_the_cause(page, tmp_path):
    path = tmp_path / "edited.onnx"
    path.write_bytes(model("float[before] x", "y = Relu(x)").SerializeToString())
    upload(page, path)
    path.write_bytes(model("float[afterwards] x", "r = Relu(x)  y = Relu(r)").SerializeToString())
    os.utime(path, (0, 0))
    submit(page, "#given", "")
    if page.driver.name != "firefox":  # which reads the file as it is now
        assert "edited.onnx has changed or moved since it was chosen" in page.text("#model-answer")
        upload(page, path)
    enter_report(page)
    assert page.text("#sizes") == "afterwards"


def test_a_file_that_has_gone_is_named_as_the_cause(page, tmp_path):
    path = tmp_path / "gone.onnx"
    path.write_bytes(model("float[n] x", "y = Relu(x)").SerializeToString())
    upload(page, path)
    path.unlink()
    submit(page, "#given", "")
    assert "gone.onnx has changed or moved since it was chosen" in page.text("#model-answer")
