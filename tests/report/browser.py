"""Headless Chromium, with tabs that note every error, refusal by the policy and request."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.kafka_fixtures import missing

NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        missing("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


class Tab:
    def __init__(self, browser, url, width=1200, **options):
        self.problems, self.requests = [], []
        self.page = page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(url)
        page.wait_for_selector("h1")

    def text(self, selector):
        return "\n".join(self.page.locator(selector).all_text_contents())

    def count(self, selector):
        return self.page.locator(selector).count()

    def wait_for(self, selector, text=""):
        self.page.locator(selector).filter(has_text=text).first.wait_for()

    def refresh(self):
        """What the live view does every few seconds."""
        self.page.evaluate("refresh()")

    def frames(self):
        """The stretch that each time chart shows, in milliseconds or offsets."""
        ends = "all => all.filter(each => each.frame).map(each => each.scales.x.domain.map(Number))"
        return {tuple(each) for each in self.page.locator(".chart").evaluate_all(ends)}

    def tooltip(self, selector):
        """The tip over the first match."""
        mark = self.page.locator(selector).first
        mark.evaluate("node => node.scrollIntoView({block: 'center'})")
        mark.hover(force=True)
        return self.page.wait_for_selector("#tip").text_content()
