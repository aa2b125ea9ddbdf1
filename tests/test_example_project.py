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
from tests.support.waiting import let_pass, wait_until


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
        shop.demo.wait_for_output("The shop has")
        wait_until(lambda: not {"queued", "running"} & set(shop.states()))
        yield shop


def test_the_demo_fills_every_list_and_stops_cleanly(shop):
    states = {"scheduled": 5, "retrying": 4, "finished": 10, "failed": 2, "discarded": 1}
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


class Operator:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def follow(self, target):
        """A link by its text, or anything by a selector."""
        by = By.PARTIAL_LINK_TEXT if target[0].isupper() or "://" in target else By.CSS_SELECTOR
        waiting = WebDriverWait(self.browser, 20, 0.05, [WebDriverException])
        page = self.find("html")
        waiting.until(lambda browser: browser.find_element(by, target).click() or True)
        waiting.until(staleness_of(page))

    def wait_for(self, words, selector="#content"):
        """With no reloading, so the page has to refresh itself."""
        waiting = WebDriverWait(self.browser, 30, 0.05, [WebDriverException])
        waiting.until(lambda browser: words in " ".join(self.find(selector).text.split()))

    def sticks_out(self):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('#content :not(svg *)')]"
            ".filter((each) => each.getBoundingClientRect().right > innerWidth)"
            ".map((each) => each.outerHTML.slice(0, 80))"
        )


@pytest.fixture
def operator(shop):
    with open_browser() as browser:
        browser.get(f"{shop.url}/admin/activejob/jobrecord/overview/")
        log_in(browser)
        yield Operator(browser)
        assert [each for each in browser.get_log("browser") if each["source"] == "javascript"] == []


@pytest.mark.server
def test_an_order_fails_is_corrected_and_is_retried_in_the_admin(shop, operator):
    find, follow, browser = operator.find, operator.follow, operator.browser
    browser.get(shop.url)
    find("#id_email").send_keys("customer@example.com")
    Select(find("#id_product")).select_by_value("samovar")
    follow("button")
    follow("Watch them")
    operator.wait_for("WriteInvoice KeyError 'samovar' 3")

    follow(".activejob-sample")
    assert "TAX_CODES[order.product]" in find(".activejob-traceback .activejob-own").text
    follow("gid://django/shop.Order/7")
    assert "WriteInvoice" in find(".activejob-related").text
    Select(find("#id_product")).select_by_value("kettle")
    follow("[name=_continue]")
    follow("WriteInvoice")
    follow("button[value=retry]")
    operator.wait_for("INV-00007")

    follow(".activejob-pages a[href$='jobrecord/']")
    find("[name=q]").send_keys("shop.Order 3")
    follow(".activejob-filters button")
    operator.wait_for("4 jobs")
    follow("Clear")
    follow("Scheduled")
    find("[data-toggles]").click()
    follow("#activejob-selected [value=discard]")
    follow("[name=confirmed]")
    assert find(".messagelist").text == "6 jobs were discarded."

    follow("Failures")
    follow("button[value=discard]")
    follow("[name=confirmed]")
    assert find(".messagelist").text == "2 jobs were discarded."
    sample = find(".activejob-sample").get_attribute("href")

    follow("Schedules")
    operator.wait_for("At 02:00, every day")
    follow("button[value=run]")
    follow("Batches")
    operator.wait_for("Failed 6 of 6 ended 2")
    follow("The day's invoices")
    operator.wait_for("on_failure TellTheOwner Finished")

    pages = [browser.current_url] + [
        each.get_attribute("href")
        for each in find(".activejob-pages").find_elements(By.TAG_NAME, "a")
    ]
    pages += [
        sample,
        f"{shop.url}/admin/shop/order/2/change/",
    ]
    for width in (1280, 375):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        for url in pages:
            browser.get(url)
            assert operator.sticks_out() == [], (width, url)


@pytest.mark.server
def test_a_job_waits_in_a_paused_queue_and_is_cancelled_as_it_runs(shop, operator):
    find, follow = operator.find, operator.follow
    follow("Queues")
    follow("[name=queue][value=default] ~ button")
    let_pass(2)
    follow("Orders")
    find("[name=_selected_action]").click()
    Select(find("[name=action]")).select_by_value("enqueue_engrave")
    follow("[name=index]")
    follow("Jobs")
    follow("Overview")
    operator.wait_for("The queue 'default' is paused. python manage.py jobs resume default")
    operator.wait_for("1 Queued")

    follow("button[value=resume]")
    follow("Workers")
    operator.wait_for("Engrave")
    follow("button[value=cancel]")
    follow("History")
    follow("Engrave")
    operator.wait_for("Discarded", ".activejob-state")
    operator.wait_for("in perform")

    follow("Workers")
    shop.demo.signal_group(signal.SIGINT)
    operator.wait_for("could not refresh itself")
