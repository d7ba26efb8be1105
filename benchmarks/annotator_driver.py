"""Starts the annotator and a headless Chromium, for its benchmark and its tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Browser, Page, Playwright

_QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


def find_browser() -> str | None:
    names = [os.environ.get("HAISTA_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def launch_browser(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=find_browser(), args=[*_QUIET, "--disable-gpu", "--disable-sync"])


def start_server(*arguments: str | Path, port: int = 0, cwd: Path | None = None) -> tuple[subprocess.Popen, str]:
    """`haista annotate` as a process of its own, and its link, which has the token."""
    code = "from haista_d2.cli import main; exit(main())"
    command = [sys.executable, "-c", code, "annotate", *arguments, "--port", str(port), "--no-browser"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd)
    for line in process.stdout:
        if found := re.search(r" at (http://\S+)", line):
            return process, found[1]
    raise RuntimeError(f"the annotator ended with status {process.wait()}")


def api_of(link: str) -> dict:
    """The options of an httpx client for the API of the server that printed this link."""
    address, _, token = link.partition("?token=")
    return {"base_url": f"{address}api", "headers": {"Authorization": f"Bearer {token}"}, "trust_env": False}


def settle(page: Page) -> None:
    """Waits until the image is open, all masks have come, everything is saved, and the result is drawn."""
    quiet = '!document.querySelector("[aria-busy=true]") && document.getElementById("saved").className === "saved"'
    frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    page.evaluate(
        f"async () => {{ for (let n = 0; n < 1000; n++) {{ await {frames}; if ({quiet}) return; }} throw 'busy'; }}"
    )
