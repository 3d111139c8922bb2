import pytest

from tests.pages.browser import Browser


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):

    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium):
    """A blank tab. A test fails if a script threw, or the page's policy had to block something."""
    chromium.reset()
    yield chromium
    assert chromium.errors() == []
