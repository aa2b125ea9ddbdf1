import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.support.servers import program


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium")
    flags = [
        "--headless=new",
        "--window-size=1280,900",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    if os.geteuid() == 0:  # Chromium will not start as root with its sandbox.
        flags.append("--no-sandbox")
    for flag in flags:
        options.add_argument(flag)
    service = Service(program("chromedriver", "chromium-driver"))
    browser = webdriver.Chrome(service=service, options=options)
    browser.implicitly_wait(10)
    return browser
