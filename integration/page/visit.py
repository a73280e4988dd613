"""The browser window that the checks use in turn. A new one for each would double the time that they take."""

import json
import os
import sys

from playwright.sync_api import BrowserContext, ConsoleMessage, Page, Request


class Visit:
    """Its faults are script errors, breaches of the Content-Security-Policy, and requests that leave the server."""

    def __init__(self, context: BrowserContext) -> None:
        self.context, self.url = context, ""
        self.faults: list[str] = []
        self.posts: list[str] = []
        context.on("weberror", lambda error: self.faults.append(str(error.error)))
        context.on("console", self._note_message)
        context.on("request", self._note_request)
        self.page = context.new_page()

    def _note_message(self, message: ConsoleMessage) -> None:
        # Chromium logs each refused request, which several checks provoke.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _note_request(self, request: Request) -> None:
        if not request.url.startswith(self.url):
            self.faults.append(request.url)
        if request.method == "POST":
            self.posts.append(request.url)

    def begin(self, url: str) -> None:
        self.page.set_viewport_size({"width": 1280, "height": 720})
        self.url, self.faults, self.posts = url, [], []

    def end(self) -> None:
        for tab in self.context.pages[1:]:
            tab.close()
        self.page.goto("about:blank")

    def open(self, place: str = "table=db.t") -> None:
        self.page.goto(f"{self.url}#/{place}")

    def duplicate(self) -> Page:
        """Opens the page's address in another tab."""
        with self.context.expect_page() as opened:
            self.page.evaluate("void open(location.href)")
        return opened.value

    def cue(self, name: str) -> None:
        """Has the Go test act, and waits until it has."""
        print(json.dumps({"cue": name}), flush=True)
        sys.stdin.readline()

    def shoot(self, name: str) -> None:
        if folder := os.environ.get("FEEDD_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png")
