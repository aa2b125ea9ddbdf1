"""The demo, as a newcomer meets it in a browser."""
import json
import signal
import sys

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browser import open_browser
from tests.support.processes import ROOT, Process
from tests.support.servers import free_port
from tests.support.waiting import wait_until


class Shop:
    def __init__(self, folder, **env):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self._env = {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "SHOP_DATABASE": str(folder / "db"),
            "PORT": str(port),
            **env,
        }

    def manage(self, *arguments):
        command = [sys.executable, "manage.py", *arguments]
        return Process(command, self._env, cwd=ROOT / "example_project")

    def states(self):
        with self.manage("jobs", "status", "--json") as status:
            return {state: n for state, n in json.loads(status.succeed())["states"].items() if n}


def log_in(browser):
    browser.find_element(By.ID, "id_username").send_keys("admin")
    browser.find_element(By.ID, "id_password").send_keys("admin")
    browser.find_element(By.CSS_SELECTOR, "[type=submit]").click()
    browser.find_element(By.ID, "user-tools")


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    with shop.manage("demo") as shop.demo:
        shop.demo.wait_for_output("Login:")
        wait_until(lambda: not {"queued", "running"} & set(shop.states()))
        yield shop


def test_the_demo_fills_every_list_and_stops_cleanly(shop):
    states = {"scheduled": 5, "retrying": 4, "finished": 9, "failed": 2, "discarded": 1}
    assert shop.states() == states
    assert f"{shop.url}/admin/" in shop.demo.output

    shop.demo.signal_group(signal.SIGINT)

    assert "KeyboardInterrupt" not in shop.demo.succeed()


@pytest.mark.parametrize("name", ["rq", "sidekiq", "celery", "async"])
def test_one_variable_switches_the_demos_adapter(tmp_path, redis_server, name):
    shop = Shop(tmp_path, QUEUE_ADAPTER=name, REDIS_URL=redis_server.url)

    with shop.manage("demo") as demo:
        demo.wait_for_output("Login:")
        wait_until(lambda: demo.output.count("Subject: Your receipt") >= 5)
        wait_until(lambda: shop.states().get("failed") == 2)
        demo.signal_group(signal.SIGINT)

        assert "activejob.W" not in demo.succeed()
    assert bool(redis_server.connect().keys()) == (name != "async")


def test_django_rqs_pages_show_the_jobs_readably(tmp_path, redis_server):
    shop = Shop(tmp_path, QUEUE_ADAPTER="rq", REDIS_URL=redis_server.url)
    script = "from shop.management.commands.demo import place_orders; place_orders()"
    for command in (["migrate"], ["shell", "-c", script]):
        with shop.manage(*command) as process:
            process.succeed()

    with shop.manage("runserver", "--noreload", shop.url[7:]) as server, open_browser() as browser:
        server.wait_for_output("Quit the server")
        browser.get(f"{shop.url}/django-rq/")
        log_in(browser)
        browser.find_element(By.LINK_TEXT, "mail").click()
        browser.find_element(By.PARTIAL_LINK_TEXT, "shop.jobs.SendReceipt-").click()

        page = browser.find_element(By.CSS_SELECTOR, "#content fieldset").text
        assert "shop.jobs.SendReceipt(gid://django/shop.Order/1)" in page


@pytest.mark.server
def test_an_order_fails_is_corrected_and_is_retried_in_the_admin(shop):
    def find(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    def follow(element):
        element.click()
        WebDriverWait(browser, 20, 0.05, [WebDriverException]).until(staleness_of(element))

    def link(text):
        return browser.find_element(By.PARTIAL_LINK_TEXT, text)

    def after_reloading(selector):
        browser.refresh()
        return find(selector).text

    with open_browser() as browser:
        browser.get(shop.url)
        find("#id_email").send_keys("customer@example.com")
        Select(find("#id_product")).select_by_value("samovar")
        follow(find("button"))
        follow(link("Watch them"))
        log_in(browser)
        wait_until(lambda: after_reloading(".activejob-tabs .activejob-failed") == "3")
        assert find("#result_list").size["width"] <= find(".results").size["width"], "Cut off."

        follow(link("Failed"))
        follow(find("#result_list tbody a"))
        assert "TAX_CODES[order.product]" in find("details pre").text
        job_page = browser.current_url
        follow(link("gid://django/shop.Order/7"))
        Select(find("#id_product")).select_by_value("kettle")
        follow(find("[name=_save]"))
        browser.get(job_page)
        follow(find("button[value=retry]"))
        wait_until(lambda: after_reloading(".activejob-state") == "Finished")
        assert "INV-00007" in find("#content").text

        follow(find(".breadcrumbs a:last-of-type"))
        find("#action-toggle").click()
        Select(find("[name=action]")).select_by_value("discard")
        follow(find("[name=index]"))
        assert find(".messagelist").text == "2 jobs were discarded."
