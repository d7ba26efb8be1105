"""Times the annotator in headless Chromium: from pen-up to mask, opening 20,000 images, and panning 500 objects."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

from annotator_driver import launch_browser, settle, start_server
from haista_d2.formats import write_psob
from zoom_accuracy import parser, photos

PIXELS = 26e6
# Notes the time from each pen-up to the end of the first frame that is drawn with its mask.
WATCH = """() => {
    const list = document.getElementById("objects");
    addEventListener("pointerup", ({ timeStamp }) => {
        window.latency = new Promise((resolve) => {
            const observer = new MutationObserver(() => {
                if (list.ariaBusy === "true") return;
                observer.disconnect();
                requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
            });
            observer.observe(list, { attributes: true });
        });
    });
}"""
# Moves the view in every frame, as two fingers on a trackpad do, and returns the frames' lengths.
PAN = """async () => {
    const times = [];
    for (let frame = 0; frame < 180; frame++) {
        const wheel = { deltaX: 6 * Math.cos(frame / 15), deltaY: 6 * Math.sin(frame / 15), cancelable: true };
        document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", wheel));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


@contextmanager
def annotating(browser: Browser, *arguments: str | Path) -> Iterator[tuple[Page, float]]:
    """The open page, and the seconds from asking for it until it showed its first image."""
    server, url = start_server(*arguments)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    try:
        start = time.perf_counter()
        page.goto(url)
        settle(page)
        yield page, time.perf_counter() - start
    finally:
        page.close()
        server.kill()
        server.wait()


def report(name: str, milliseconds: list[float]) -> None:
    median, high = np.percentile(milliseconds, [50, 95])
    print(f"| {name} | {len(milliseconds)} | {median:.0f} ms | {high:.0f} ms |", flush=True)


def sketch_all(browser: Browser, folder: Path, data: list, huge: bool) -> list[float]:
    """Draws the file's strokes, one at a time, on its photos or on those enlarged to 26 megapixels."""
    for number, (image, _) in enumerate(data):
        zoom = np.sqrt(3 * PIXELS / image.size) if huge else 1
        size = [round(side * zoom) for side in image.shape[1::-1]]
        Image.fromarray(image).resize(size).save(folder / f"{number:03d}.jpg", quality=92)
    latencies = []
    with annotating(browser, folder) as (page, _):
        page.evaluate(WATCH)
        for image, targets in data:
            page.wait_for_timeout(1000 if huge else 200)  # A person looks before drawing.
            area, size = page.locator("canvas").bounding_box(), np.array(image.shape[1::-1])
            room = np.array([area["width"], area["height"]])
            scale = ((room - 32) / size).min()
            origin = (area["x"], area["y"]) + (room - scale * size) / 2
            for target in targets[:4]:
                for stroke in target.strokes:
                    first, *others = (origin + scale * stroke[np.linspace(0, len(stroke) - 1, 5).astype(int)]).tolist()
                    page.mouse.move(*first)
                    page.mouse.down()
                    for point in others:
                        page.mouse.move(*point)
                    page.mouse.up()
                    latencies.append(page.evaluate("window.latency"))
                page.keyboard.press("Enter")
            page.keyboard.press("d")
            settle(page)
    return latencies


def crowded(folder: Path, image: np.ndarray) -> Path:
    """A 3000×2000 photo, and a file with 500 ragged objects on it."""
    Image.fromarray(image).resize((3000, 2000)).save(folder / "a.jpg")
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    rings = [rng.uniform(100, (2900, 1900)) + circle * rng.uniform(40, 70, (40, 1)) for _ in range(500)]
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 2000, "width": 3000}],
        "categories": [{"id": key, "name": f"class {key}"} for key in range(8)],
        "annotations": [
            {"id": key, "image_id": 1, "category_id": key % 8, "segmentation": [ring.ravel().tolist()]}
            for key, ring in enumerate(rings)
        ],
    }
    write_psob(folder / "a.json", content)
    return folder / "a.json"


def main(browser: Browser, scratch: Path) -> None:
    args = parser(__doc__, model=False).parse_args()
    data = list(photos(args.file, args.images))
    folders = [scratch / name for name in ("small", "huge", "crowded", "many")]
    for folder in folders:
        folder.mkdir()
    print("| | Count | Median | 95th percentile |\n| --- | --- | --- | --- |")
    report("Pen-up to mask on screen, 640 pixels", sketch_all(browser, folders[0], data[:10], huge=False))
    report("Pen-up to mask on screen, 26 megapixels", sketch_all(browser, folders[1], data[:10], huge=True))
    with annotating(browser, folders[2], "--import", crowded(folders[2], data[0][0])) as (page, _):
        page.wait_for_timeout(1000)
        report("A frame while panning 500 objects", page.evaluate(PAN))
    for number in range(20_000):
        (folder := folders[3] / f"{number // 1000:02d}").mkdir(exist_ok=True)
        os.link(folders[0] / f"{number % 10:03d}.jpg", folder / f"{number:05d}.jpg")
    with annotating(browser, folders[3]) as (page, taken):
        print(f"\nA new folder shows its first image after {taken:.2f} s: {page.inner_text('#count')}")


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        main(launch_browser(playwright), Path(scratch))
