"""Headless Chromium or Firefox, and tests that drive the status page with one."""
import os
import shutil
import unittest

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeDriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as GeckoDriver

from .service import run
from .soap import ROOT, until

HOSTILE = '<img src=x onerror="document.title=1">'


class Reader:
    """What a test does with either browser. A browser begins signed out."""

    def sign_in(self, settings=None):
        self.get(run(self.besd.bin / "bes", "--config", settings or self.besd.state / "client.toml", "page").stdout.strip())
        self.shows("Signed in as")

    def visit(self, query=""):
        self.get(f"https://127.0.0.1:{self.besd.port}/{query}")

    def value_of(self, expression, *arguments):
        return self.execute_script("return " + expression, *arguments)

    def text_in(self, selector="body"):
        """Firefox gives nothing if the page is left while the script runs."""
        return self.value_of("document.querySelector(arguments[0])?.innerText", selector) or ""

    def texts_in(self, selector):
        return self.value_of("Array.from(document.querySelectorAll(arguments[0]), one => one.innerText)", selector)

    def shows(self, wanted, selector="body"):
        try:
            until(lambda: wanted in self.text_in(selector), repr(wanted))
        except AssertionError as error:
            raise AssertionError(f"{error}; the page has: {self.text_in()} {self.errors()}") from None

    def one(self, selector):
        return until(lambda: self.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def click(self, selector):
        self.one(selector).click()

    def follow(self, text):
        until(lambda: self.find_elements(By.LINK_TEXT, text), text)[0].click()

    def press(self, *keys):
        ActionChains(self, duration=0).send_keys(*keys).perform()

    def fill(self, selector, *keys):
        self.value_of("arguments[0].value = ''", self.one(selector))
        self.one(selector).send_keys(*keys)

    def point_at_cell(self, canvas, index):
        """For a map of one row."""
        self.value_of("arguments[0].scrollIntoView({block: 'center'})", canvas)
        width, pitch = canvas.size["width"], canvas.size["height"]
        ActionChains(self, duration=0).move_to_element_with_offset(canvas, int((index + 0.5) * pitch - width / 2), 0).perform()

    def cell_picture(self, map_id, index):
        """The pixels of one cell, in a map of one row."""
        script = "const map = arguments[0], size = map.height;"
        script += "return map.getContext('2d').getImageData(arguments[1] * size, 0, size, size).data.join()"
        return self.execute_script(script, self.one("#" + map_id), index)

    def charted(self, title, label):
        """The known values of one line of a chart."""
        script = """const canvas = document.querySelector(`canvas[aria-label^="${arguments[0]} over time"]`);
            const line = canvas && Chart.getChart(canvas).data.datasets.find(one => one.label === arguments[1]);
            return (line?.data ?? []).flatMap(point => point.y ?? []);"""
        return self.execute_script(script, title, label)

    def focused(self):
        return self.value_of("document.activeElement.id || document.activeElement.innerText")

    def is_in_sight(self, selector):
        box = self.value_of("arguments[0].getBoundingClientRect().toJSON()", self.one(selector))
        width, height = self.value_of("[innerWidth, innerHeight]")
        return box["height"] > 0 and 0 <= box["top"] and box["bottom"] <= height and 0 <= box["left"] and box["right"] <= width

    def await_refresh(self):
        """Has the page ask anew, as its timer would, until it has drawn an answer of a later second."""
        before = self.text_in("#updated")

        def is_refreshed():
            if self.text_in("#updated") != before:
                return True
            self.value_of("document.dispatchEvent(new Event('visibilitychange'))")

        until(is_refreshed, "a refresh", pause=0.3)


class Chromium(Reader, webdriver.Chrome):
    def __init__(self, service, zone="Europe/Berlin"):
        self.besd = service
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
        for flag in quiet.split() + ["disable-sync", "disable-smooth-scrolling"] + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument("--" + flag)
        super().__init__(service=ChromeDriver(shutil.which("chromedriver")), options=options)
        self.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
        self.execute_cdp_cmd("Emulation.setLocaleOverride", {"locale": "en-GB"})
        self.resize(1280, 900)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def use_colours(self, scheme):
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def errors(self):
        """Those of scripts and of the content policy. A refused request is none."""
        severe = [entry for entry in self.get_log("browser") if entry["level"] == "SEVERE"]
        return [entry["message"] for entry in severe if entry["source"] != "network"]


class Firefox(Reader, webdriver.Firefox):
    def __init__(self, service, zone="Europe/Berlin"):
        self.besd = service
        driver = shutil.which("geckodriver") or shutil.which(ROOT / "build/geckodriver/bin/geckodriver")
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        if not driver or not program:
            raise unittest.SkipTest("Firefox or geckodriver is missing; with micromamba, scripts/test installs the driver")
        options = webdriver.FirefoxOptions()
        options.binary_location = program
        options.accept_insecure_certs = True
        options.add_argument("-headless")
        # Firefox keeps files in its user's home, and asks its makers' hosts for news unless it is told not to.
        home = service.folder / "firefox-home"
        home.mkdir(exist_ok=True)
        environment = {**os.environ, "TZ": zone, "HOME": str(home), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        options.set_preference("services.settings.server", "data:,")
        super().__init__(service=GeckoDriver(str(driver), log_path=os.devnull, env=environment), options=options)
        self.resize(1280, 900)

    def resize(self, width, height):
        self.set_window_size(width, height)

    def errors(self):
        """Firefox's driver gives no log. The same tests read it in Chromium."""
        return []


Browser = Firefox if os.environ.get("BESD_VARIANT") == "firefox" else Chromium


class PageTest:
    """For a ServiceTest."""

    def open_page(self, signed_in=True, **options):
        browser = self.browser = Browser(self.service, **options)
        self.addCleanup(browser.quit)
        self.addCleanup(lambda: self.assertEqual(browser.errors(), []))
        if signed_in:
            browser.sign_in()
        return browser

    def lists(self, *ids):
        until(lambda: self.browser.texts_in("#job-list td.id") == [str(id) for id in ids], f"the jobs {ids}")

    def confirm(self, action):
        self.browser.click("#" + action)
        self.browser.click("dialog[open] #confirm")
        until(lambda: not self.browser.texts_in("dialog"), "the dialog to close")
