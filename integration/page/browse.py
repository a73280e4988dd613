"""Runs the checks that the Go test names on standard input, all in one browser.

For each line of JSON it prints any number of {"cue": name}, which the test acts on and answers, and then {"fault": text}.
"""

import json
import shutil
import sys
import traceback

import checks
from playwright.sync_api import expect, sync_playwright
from visit import Visit

PATIENCE_MS = 45_000


def run(visit: Visit, check: str, url: str) -> str:
    """Returns what went wrong, or nothing."""
    try:
        visit.begin(url)
        getattr(checks, check)(visit, visit.page)
        assert not visit.faults, visit.faults
        return ""
    except Exception:
        visit.shoot(f"failed-{check}")
        return f"{traceback.format_exc()}\n{visit.faults}\nThe page says: {visit.page.inner_text('body')[:2000]!r}"
    finally:
        visit.end()


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic", "--disable-gpu"])
        # The test's own authority signs the certificate.
        context = browser.new_context(ignore_https_errors=True)
        context.set_default_timeout(PATIENCE_MS)
        visit = Visit(context)
        while line := sys.stdin.readline():
            print(json.dumps({"fault": run(visit, **json.loads(line))}), flush=True)


if __name__ == "__main__":
    main()
