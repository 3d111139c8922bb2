"""Headless Chromium, with the few verbs that the tests of both pages need."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

WIDE, NARROW = (1280, 900), (375, 800)
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


class Browser:
    def __init__(self, folder):
        chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
        assert chromium and chromedriver, "these tests need Debian's packages chromium and chromium-driver"
        self.downloads = folder / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in *FLAGS, f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(chromedriver))

    def reset(self):
        self.driver.switch_to.default_content()
        self.driver.get("about:blank")
        self.emulate(WIDE, "light")
        self.errors()
        self.requests()

    def emulate(self, size, scheme):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
        return self.run(script, selector)

    def text(self, selector):
        """What is visible, on one line."""
        return " ".join(self.find(selector).text.split())

    def type(self, selector, *keys):
        """Replace a field's text, as a person would."""
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, *keys)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def tab_to(self, selector):
        for _ in range(40):
            webdriver.ActionChains(self.driver).send_keys(Keys.TAB).perform()
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, poll_frequency=0.05).until(lambda _: condition())

    def overflows(self):
        return self.run("return document.documentElement.scrollWidth > document.documentElement.clientWidth")

    def errors(self):
        """Since the last call: uncaught exceptions and what the page's policy blocked, but not the service's 4xx."""
        entries = self.driver.get_log("browser")
        return [each["message"] for each in entries if each["level"] == "SEVERE" and each["source"] != "network"]

    def requests(self):
        """The method and URL of each request since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        sent = (event["params"]["request"] for event in events if event["method"] == "Network.requestWillBeSent")
        return [(each["method"], each["url"]) for each in sent if not each["url"].startswith(("data:", "chrome"))]
