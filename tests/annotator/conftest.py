import os
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from annotator_driver import find_browser, launch_browser, settle
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.server import create_app
from haista_d2.annotator.store import Store
from helpers import api_client, sketched_file


@pytest.fixture
def folder(tmp_path):
    """Four photos of 80×60 with two boxes each, and their truth in data.json."""
    return sketched_file(tmp_path / "photos").parent


@pytest.fixture
def photos(folder):
    photos = Photos(folder, Store(folder))
    photos.listing()
    yield photos
    photos.store.close()


@pytest.fixture
def client(photos, segmenter):
    return api_client(photos, segmenter)


@pytest.fixture
def serve(photos, segmenter):
    """Serves the folder from a thread, and returns the link."""
    running = []

    def start(token="long-secret", **options):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(
            uvicorn.Config(create_app(photos, segmenter, token=token, **options), log_level="warning", ws="none")
        )
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"

    yield start
    for server, thread in running:
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    if not find_browser():
        stop = pytest.fail if os.environ.get("HAISTA_REQUIRE_BROWSER") else pytest.skip
        stop("no Chromium on the PATH; install it, or name one in HAISTA_BROWSER")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture
def visit(browser):
    """Opens a page, by default in a browser profile of its own. No script may fail, or load from elsewhere."""
    contexts, problems = [], []

    def open_page(url, context=None, ready=True, **options):
        if not context:
            contexts.append(context := browser.new_context(viewport={"width": 1280, "height": 720}, **options))
            context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.goto(url)
        if ready:
            settle(page)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture(scope="session")
def segmenter(predictor):
    return predictor.model.segmenter
