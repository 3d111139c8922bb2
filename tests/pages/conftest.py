import pytest

from dimsolve.graph import infer
from tests.pages.drivers import Chromium, Firefox
from tests.pages.front_page import visit


@pytest.fixture(scope="session", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def running_browser(request, tmp_path_factory):
    started = request.param(tmp_path_factory.mktemp("browser"))
    yield started
    started.driver.quit()


@pytest.fixture
def browser(running_browser):
    """A blank tab. A test fails if a script threw, or the page's policy had to block something."""
    running_browser.reset()
    yield running_browser
    assert running_browser.errors() == []


@pytest.fixture
def page(browser, service_url):
    """The front page, as a newcomer finds it."""
    visit(browser, service_url)
    return browser


@pytest.fixture
def open_report(browser, tmp_path):
    def opened(source, **options):
        result = infer(source, report=tmp_path / "report.html", **options)
        browser.driver.get((tmp_path / "report.html").as_uri())
        return result

    return opened
