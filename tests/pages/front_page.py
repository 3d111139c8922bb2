"""What a person does on the front page."""

from selenium.webdriver import Keys


def visit(browser, url):
    browser.driver.get(url)
    settle(browser)


def settle(browser):
    browser.wait(lambda: not browser.texts("[aria-busy=true]"))


def submit(browser, selector, text):
    browser.type(selector, text, Keys.ENTER)
    settle(browser)


def paste(browser, selector, text):
    script = """const field = document.querySelector(arguments[0]);
        field.value = arguments[1];
        field.dispatchEvent(new Event("input", { bubbles: true }));"""
    browser.run(script, selector, text)


def check(browser, facts, claim=""):
    browser.type("#facts", "\n".join(facts))
    submit(browser, "#claim", claim)


def go_to(browser, view):
    browser.find(f"nav a[href='#{view}']").click()
    browser.wait(browser.find(f"#{view}-view").is_displayed)


def upload(browser, path):
    browser.find("#model").send_keys(str(path))
    browser.wait(browser.find("#model-view").is_displayed)
    settle(browser)


def enter_report(browser):
    browser.driver.switch_to.frame(browser.find("iframe"))
    browser.wait(lambda: browser.texts("#tensors tr"))
