"""Headless Chromium, signed in to a service."""
import base64
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service


def open_browser(settings):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    quiet = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    )
    for flag in quiet.split() + ["window-size=1280,900"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    login = base64.b64encode(f"{settings['user']}:{settings['password']}".encode()).decode()
    browser.execute_cdp_cmd("Network.enable", {})
    browser.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": {"Authorization": "Basic " + login}})
    return browser
