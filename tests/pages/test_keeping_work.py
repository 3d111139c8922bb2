"""Reload, Back, links and examples lose no work, and never leave a verdict beside other input."""

import pytest
from selenium.webdriver.support.select import Select

from tests.pages.front_page import check, go_to, paste, settle, submit, visit
from tests.service.api import Api, assume, id_of

pytestmark = pytest.mark.slow

FACTS = ["n % 8 == 0  # pad & größe=+1", "", "`a#b` == n + 1"]


def shown(page):
    settle(page)
    return page.value("#facts").split("\n"), page.value("#claim"), page.texts("#facts-answer .verdict")


def travel(page, step, claim, field="#claim"):
    getattr(page.driver, step)()
    page.wait(lambda: page.value(field) == claim)
    settle(page)


def test_work_is_back_after_a_reload_checked_or_not(page):
    check(page, FACTS, "n % 4 == 0")
    page.driver.refresh()
    assert shown(page) == (FACTS, "n % 4 == 0", ["always"])
    page.type("#claim", "n % 4 == 1")
    page.driver.refresh()
    assert shown(page) == (FACTS, "n % 4 == 1", ["never"])


def test_a_link_shares_the_work_and_no_server_sees_it(page, service_url):
    Select(page.find("#default-min")).select_by_value("1")
    page.type("#facts", "\n".join(FACTS))
    page.type("#claim", "n >= 8")
    page.find("#share").click()
    page.wait(lambda: page.text("#share") != "Copy link")
    link = page.driver.current_url
    assert link.startswith(f"{service_url}/#")
    page.reset()
    visit(page, link)
    assert shown(page) == (FACTS, "n >= 8", ["always"])


def test_work_too_long_for_a_link_still_outlives_a_reload(page):
    facts = [f"n >= 1  # {'#' * 1000}"] * 200
    paste(page, "#facts", "\n".join(facts))
    page.type("#claim", "n > 0")
    page.find("#share").click()
    assert page.text("#share") == "Too long for a link"
    page.driver.refresh()
    assert shown(page) == (facts, "n > 0", ["always"])


def test_back_and_forward_show_each_claim_with_its_own_verdict(page):
    check(page, ["n > 4"], "n < 2")
    check(page, ["n > 1"], "n > 3")
    go_to(page, "model")
    go_to(page, "facts")
    check(page, ["n > 9"], "n > 2")
    travel(page, "back", "n > 3")
    assert shown(page) == (["n > 1"], "n > 3", ["sometimes"])
    page.driver.back()
    page.driver.back()
    travel(page, "back", "n < 2")
    assert shown(page) == (["n > 4"], "n < 2", ["never"])
    travel(page, "forward", "n > 3")
    assert shown(page) == (["n > 1"], "n > 3", ["sometimes"])


def test_back_in_a_stored_context_shows_the_earlier_claim_with_its_verdict(browser, service_url):
    visit(browser, f"{service_url}/#context={id_of(Api(service_url).create(assume('n > 4')))}")
    submit(browser, "#context-claim", "n < 2")
    submit(browser, "#context-claim", "n > 2")
    travel(browser, "back", "n < 2", "#context-claim")
    assert browser.text("#context-answer h2") == "never n < 2"
    browser.find("#context-claim").send_keys("0")
    assert browser.texts("#context-answer .verdict") == []


def test_facts_that_an_example_replaced_can_be_brought_back(page):
    assert not page.find("#bring-back").is_displayed()
    page.type("#facts", "\n".join(FACTS))
    page.type("#claim", "n % 4 == 0")
    for example in 2, 3:
        page.find(f"#examples button:nth-child({example})").click()
    assert shown(page)[2][0] == "conflict"
    page.find("#bring-back").click()
    assert shown(page) == (FACTS, "n % 4 == 0", ["always"])
    assert not page.find("#bring-back").is_displayed()
