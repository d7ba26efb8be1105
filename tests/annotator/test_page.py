"""The page, in Chromium. Places on the screen are found in screenshots, not asked of the page."""

import base64
import csv
import io
import json
import time
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from annotator_driver import settle, start_server
from haista_d2.annotator.importing import Importer
from haista_d2.annotator.schema import Change
from haista_d2.annotator.store import class_names
from haista_d2.annotator.study import Study
from haista_d2.annotator.suggestions import Suggestions
from haista_d2.cli import main
from haista_d2.formats import read_image, read_psob
from helpers import fill, mask_rle, overlap, rectangle, ring, rle_mask, stored_objects

CAT, DOG = (5, 6, 34, 31), (44, 21, 71, 54)  # on the first photo
MARKS = {(255, 0, 255): (14, 13), (0, 255, 0): (24, 23)}  # a colour, and the pixel that has it


def truth(box):
    return fill([ring(rectangle(*box))], (60, 80))


def corners(box):
    points = ring(rectangle(*box))
    sides = [points + 0.2 * (np.roll(points, step, axis=0) - points) for step in (1, -1)]
    return [np.array(stroke) for stroke in zip(sides[0], points, sides[1], strict=True)]


@pytest.fixture(autouse=True)
def marked(folder):
    for path in folder.glob("*.png"):
        pixels = read_image(path)
        for colour, (x, y) in MARKS.items():
            pixels[y, x] = colour
        Image.fromarray(pixels).save(path)


class Hand:
    """Draws at the photo's coordinates, with a mouse, a pen or a finger."""

    def __init__(self, page, kind="mouse"):
        self.page, self.kind, self.input = page, kind, page.context.new_cdp_session(page)
        self.look()

    def screenshot(self):
        return np.array(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"))

    def look(self):
        shot = self.screenshot()
        ratio = shot.shape[1] / self.page.viewport_size["width"]
        places = [(np.argwhere((shot == colour).all(axis=2)).mean(axis=0)[::-1] + 0.5) / ratio for colour in MARKS]
        first, second = np.array(list(MARKS.values())) + 0.5
        self.scale = np.mean((places[1] - places[0]) / (second - first))
        self.origin = np.mean(places, axis=0) - self.scale * (first + second) / 2

    def at(self, point):
        return dict(zip("xy", (self.origin + self.scale * np.array(point)).tolist(), strict=True))

    def draw(self, *strokes, wait=True, modifiers=0):
        for stroke in strokes:
            steps = [("mousePressed", stroke[0]), *(("mouseMoved", point) for point in stroke[1:])]
            for kind, point in [*steps, ("mouseReleased", stroke[-1])]:
                if self.kind == "touch":
                    self.touch({"mousePressed": "Start", "mouseMoved": "Move"}.get(kind, "End"), self.at(point))
                else:
                    event = {"type": kind, "button": "left", "buttons": int(kind != "mouseReleased"), "clickCount": 1}
                    more = {"pointerType": self.kind, "modifiers": modifiers, "force": 0.5}
                    self.input.send("Input.dispatchMouseEvent", event | more | self.at(point))
        if wait:
            settle(self.page)

    def touch(self, kind, *places):
        self.input.send(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [] if kind == "End" else places}
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            settle(self.page)


def labels(store, image_id=1):
    names = class_names(store.classes())
    return [names.get(item["class_id"]) for item in stored_objects(store, image_id)]


@pytest.mark.parametrize(
    ("kind", "ratio", "notches"),
    [
        ("mouse", 1, 0),
        ("mouse", 2, -2),
        ("mouse", 1.25, 2),
        ("pen", 1, 2),
        ("pen", 1.5, 0),
        ("pen", 2, -2),
        ("touch", 2, 0),
    ],
)
def test_what_is_drawn_is_stored_and_exported(serve, visit, photos, tmp_path, kind, ratio, notches):
    hand = Hand(visit(serve(annotator="a1"), device_scale_factor=ratio, has_touch=kind == "touch"), kind)
    fitted = hand.scale
    hand.page.mouse.move(**hand.at((12, 8)))
    for _ in range(abs(notches)):
        hand.page.mouse.wheel(0, -100 * notches / abs(notches))
    settle(hand.page)
    hand.look()
    assert np.sign(round(np.log(hand.scale / fitted), 1)) == np.sign(notches)
    hand.draw(*corners(CAT))
    hand.press("Enter", "d")

    assert main(["export", str(photos.folder), "-o", str(tmp_path / "out")]) == 0
    (entry,) = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    points = [ring(stroke["points"]) for stroke in entry["strokes"]]
    assert np.array(points) == pytest.approx(np.array(corners(CAT)), abs=0.2)
    assert overlap(rle_mask(entry["segmentation"]), truth(CAT)) > 0.93
    assert {stroke["source"] for stroke in entry["strokes"]} == {"human"} and entry["annotator"] == "a1"
    assert 0 < sum(stroke["duration"] for stroke in entry["strokes"]) < entry["interaction_time"] + 0.1


def test_masks_are_shown_pixel_for_pixel(serve, visit, photos):
    mask = np.random.default_rng(0).random((60, 80)) < 0.5
    mask[:, 40:43] = True
    photos.store.apply(Change(id="v", objects=[{"id": "a", "value": {"image_id": 1, "segmentation": mask_rle(mask)}}]))
    page = visit(serve())
    page.keyboard.press("h")
    settle(page)
    hand = Hand(page)
    x, y = (hand.origin[:, None, None] + hand.scale * (np.indices((60, 80))[::-1] + 0.5)).astype(int)
    plain = hand.screenshot()[y, x]
    assert np.array_equal(plain, read_image(photos.folder / "1.png"))
    hand.press("h")
    assert np.array_equal((hand.screenshot()[y, x] != plain).any(axis=2), mask)


def test_a_large_photo_and_its_mask_are_drawn_in_place_when_zoomed_out(serve, visit, photos, folder):
    mask = fill([ring([500, 2900, 2300, 300, 3900, 1500]), ring([2000, 1000, 2600, 1200, 2100, 1800])], (3000, 4000))
    Image.fromarray(read_image(folder / "1.png")).resize((4000, 3000), Image.NEAREST).save(folder / "1.png")
    photos.store.apply(Change(id="v", objects=[{"id": "a", "value": {"image_id": 1, "segmentation": mask_rle(mask)}}]))
    page = visit(serve())
    page.wait_for_load_state("networkidle")
    hand = Hand(page)
    x, y = (hand.origin[:, None, None] + hand.scale * (np.indices((60, 80))[::-1] + 0.5)).astype(int)
    tinted = hand.screenshot()[y, x].astype(int)
    hand.press("h")
    assert overlap(np.abs(hand.screenshot()[y, x] - tinted).max(axis=2) > 15, mask[25::50, 25::50]) > 0.9


def test_pinches_zoom_and_draw_nothing(serve, visit, photos):
    hand = Hand(visit(serve(), has_touch=True), "touch")
    scale, (x, y) = hand.scale, hand.at((19, 18)).values()
    hand.touch("Start", {"x": x - 50, "y": y, "id": 0})
    for kind, reach in (("Start", 50), ("Move", 60), ("Move", 75), ("End", 75)):
        hand.touch(kind, {"x": x - reach, "y": y, "id": 0}, {"x": x + reach, "y": y, "id": 1})
    settle(hand.page)
    hand.look()
    assert hand.scale == pytest.approx(1.5 * scale, rel=0.02) and hand.at((19, 18))["x"] == pytest.approx(x, abs=2)

    # A trackpad sends a pinch as a wheel with Ctrl, and a two-finger drag as a slanted wheel.
    for modifiers, across, down in ((2, 0, 20), (0, 30, -10)):
        wheel = {"type": "mouseWheel", "x": x, "y": y, "deltaX": across, "deltaY": down, "modifiers": modifiers}
        hand.input.send("Input.dispatchMouseEvent", wheel)
        settle(hand.page)
    hand.look()
    assert hand.scale < 1.4 * scale and list(hand.at((19, 18)).values()) == pytest.approx([x - 30, y + 10], abs=2)
    assert not stored_objects(photos.store)


def test_classes_edits_and_undo_for_everything(serve, visit, photos):
    hand, store = Hand(visit(serve())), photos.store
    page, history = hand.page, []

    def snapshot():
        keys = ("segmentation", "strokes", "edits", "state")
        objects = [[item[key] for key in keys] for item in stored_objects(store)]
        return objects, labels(store), sorted(class_names(store.classes()).values()), store.mark(1)["value"]

    def step(action, *arguments, **options):
        history.append(snapshot())
        action(*arguments, **options)
        settle(page)
        assert snapshot() != history[-1]

    def type_class(name):
        page.keyboard.press("c")
        page.keyboard.type(f"{name}\n")

    def edit_class(place, **fields):
        page.get_by_title("Rename or merge").nth(place).click()
        page.fill("[name=name]", fields.get("name", "x"))
        page.select_option("[name=into]", fields.get("into", ""))
        page.get_by_role("button", name="Save").click()

    step(type_class, "cat")
    for stroke in corners(CAT):
        step(hand.draw, stroke)
    step(hand.press, "Enter")
    step(type_class, "<b>dgo</b>")
    for stroke in [*corners(DOG), [(10, 50), (14, 50)]]:
        step(hand.draw, stroke)
    step(hand.draw, [(12, 50)], modifiers=1)  # Alt-click removes the stray stroke.
    assert overlap(rle_mask(stored_objects(store)[1]["segmentation"]), truth(DOG)) > 0.93
    before = rle_mask(stored_objects(store)[1]["segmentation"])
    hand.press("b", *"[" * 5)
    step(hand.draw, [(75.5, 5.5)])
    hand.press("e")
    step(hand.draw, [(60.5, 40.5)])
    assert np.argwhere(rle_mask(stored_objects(store)[1]["segmentation"]) != before).tolist() == [[5, 75], [40, 60]]
    step(hand.press, "a")
    assert labels(store) == ["cat", "<b>dgo</b>"] and not page.locator("aside li b").count()
    step(edit_class, 1, name="dog")
    hand.draw([(20, 20)], modifiers=2)  # Ctrl-click selects.
    step(hand.press, "2")
    assert labels(store) == ["dog", "dog"]
    step(edit_class, 1, into="cat")
    assert labels(store) == ["cat", "cat"]
    step(hand.press, "Delete")
    step(hand.press, "d")
    expect(page.locator("#title")).to_have_text("2.png")

    history.append(snapshot())
    for state in history[-2::-1]:
        hand.press("Control+z")
        assert snapshot() == state
    expect(page.locator("#title")).to_have_text("1.png")
    for state in history[1:]:
        hand.press("Meta+Shift+z")
        assert snapshot() == state


def test_idle_time_is_not_counted(serve, visit, photos):
    hand = Hand(visit(serve()))
    start = time.perf_counter()
    hand.draw(*corners(CAT)[:2])
    hand.page.evaluate(
        "() => { const now = performance.now.bind(performance); performance.now = () => now() + 60000; }"
    )
    hand.draw(corners(CAT)[2])
    hand.page.wait_for_timeout(500)
    hand.press("Enter")
    assert 0.5 < stored_objects(photos.store)[0]["interaction_time"] < time.perf_counter() - start


def test_a_killed_server_a_closed_tab_and_a_reload_lose_nothing(visit, photos, folder):
    server, url = start_server(folder)
    try:
        hand = Hand(visit(url))
        hand.draw(*corners(CAT)[:2])
        server.kill(), server.wait()
        assert len(stored_objects(photos.store)[0]["strokes"]) == 2  # What was shown as saved is on the disk.
        hand.draw(*corners(CAT)[2:], wait=False)
        expect(hand.page.locator("#banner")).to_contain_text("The server is gone")
        expect(hand.page.locator("#saved")).to_have_text("Not saved yet")
        server, _ = start_server(folder, port=urlsplit(url).port)
        settle(hand.page)
        assert overlap(rle_mask(stored_objects(photos.store)[0]["segmentation"]), truth(CAT)) > 0.93

        hand.press("Enter")
        hand.draw(corners(DOG)[0], wait=False)
        server.kill(), server.wait()
        hand.draw(*corners(DOG)[1:3], wait=False)
        hand.page.close()
        server, _ = start_server(folder, port=urlsplit(url).port)
        hand.page = visit(url, hand.page.context)
        hand.page.reload()
        settle(hand.page)
        hand.input = hand.page.context.new_cdp_session(hand.page)
        hand.draw(corners(DOG)[3])  # The unfinished object is still the active one.
    finally:
        server.kill(), server.wait()
    cat, dog = stored_objects(photos.store)
    assert len(cat["strokes"]) == len(dog["strokes"]) == 4
    assert overlap(rle_mask(dog["segmentation"]), truth(DOG)) > 0.93


@pytest.mark.parametrize(("choice", "strokes"), [("Keep mine", [0, 2, 3]), ("Take theirs", [0, 1])])
def test_two_tabs_cannot_silently_overwrite_each_other(serve, visit, photos, choice, strokes):
    url = serve()
    first = Hand(visit(url))
    first.draw(corners(DOG)[0])
    other = visit(url)
    other.keyboard.press("h")  # The mask may cover the marks.
    settle(other)
    second, held = Hand(other), []
    first.draw(corners(DOG)[1])
    second.page.route("**/changes", lambda route: held.append(route), times=1)
    second.draw(*corners(DOG)[2:], wait=False)
    held[0].continue_()
    expect(second.page.locator("#refusal")).to_contain_text("Changed in another tab")
    assert len(stored_objects(photos.store)[0]["strokes"]) == 2
    second.page.get_by_role("button", name=choice).click()
    expect(second.page.locator("#strokes button")).to_have_count(len(strokes))
    settle(second.page)
    stored = [ring(stroke["points"]) for stroke in stored_objects(photos.store)[0]["strokes"]]
    assert np.array(stored) == pytest.approx(np.array(corners(DOG))[strokes], abs=0.2)


def test_an_imported_mask_is_corrected_by_one_stroke(serve, visit, photos, folder):
    file = read_psob(folder / "data.json")
    file.annotations[1].update(segmentation=[rectangle(44, 21, 71, 44)], strokes=[])
    file.annotations[0]["image_id"] = 2
    Importer(photos).add(file)
    hand = Hand(visit(serve()))
    hand.press("v")
    hand.draw([(50, 30)])
    hand.press("s")
    hand.draw([(50, 54), (65, 54)])
    mask = rle_mask(stored_objects(photos.store)[0]["segmentation"])
    assert overlap(mask, truth(DOG)) > 0.93 and np.array_equal(mask[:38], truth(DOG)[:38])
    hand.press("Backspace", "Backspace")
    assert np.array_equal(rle_mask(stored_objects(photos.store)[0]["segmentation"]), truth((44, 21, 71, 44)))


def test_suggestions_are_accepted_or_hidden(serve, visit, photos, folder):
    page = visit(serve(suggestions=Suggestions.from_file(photos, folder / "data.json")))
    expect(page.locator("#objects li")).to_have_count(2)
    page.keyboard.press("m")
    expect(page.locator("#objects li")).to_have_count(0)
    settle(page)
    hand = Hand(page)
    hand.press("m")
    hand.draw([(50, 30)], modifiers=2)
    hand.press("Enter", "d", "Shift+a")
    assert labels(photos.store) == [None, "dog"] and labels(photos.store, 2) == ["cat", "dog"]

    hand.press("n")
    hand.draw(*corners((7, 6, 34, 33)))
    hand.press("Enter", "Shift+a")  # The suggested cat was sketched meanwhile.
    assert [item["state"] for item in stored_objects(photos.store, 3)] == ["suggested", "accepted", "accepted"]


def test_the_list_drops_and_the_export(serve, visit, photos, folder):
    (folder / "2.png").write_bytes(b"broken")
    hand = Hand(visit(serve()))
    page, name = hand.page, "&lt;i&gt; ü'.png"
    hand.draw(*corners(CAT))
    hand.press("d", "x")
    expect(page.locator("#title")).to_have_text("4.png")
    states = ["done · 1 object", "broken", "skipped", "untouched"]
    expect(page.locator(".image small")).to_have_text(states)

    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, [name, base64.b64encode((folder / "1.png").read_bytes()).decode()])
    expect(page.locator("#title")).to_have_text(name)
    assert (folder / name).is_file()

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(json.loads(zipfile.ZipFile(download.value.path()).read("annotations.json"))["annotations"]) == 1
    expect(page.locator("#toast")).to_contain_text("images skipped: 1")


def test_the_study_times_and_scores_three_ways_of_drawing(serve, visit, photos, segmenter, folder, tmp_path):
    content = json.loads((folder / "data.json").read_text())
    (folder / "one.json").write_text(json.dumps(content | {"annotations": content["annotations"][1:2]}))
    study = Study(photos, segmenter, folder / "one.json", 5)
    page = visit(serve(study=study), ready=False)
    page.fill("#participant", "=P1")
    page.keyboard.press("Enter")
    rough = ring(rectangle(44, 21, 71, 43))
    for name, strokes in (("Fine", ring(rectangle(*DOG))[:, None]), ("Rough", [rough]), ("Partial", corners(DOG))):
        expect(page.locator("#briefing[open] h2")).to_contain_text(name)
        page.keyboard.press("Enter")
        settle(page)
        page.keyboard.press("f")
        hand = Hand(page)
        hand.draw(*strokes)
        page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("66.7%")
    assert study.plan("=P1")["steps"] == []
    assert [step["condition"] for step in study.plan("P2")["steps"]] == ["fine", "strokes", "rough"]

    assert main(["export", str(folder), "-o", str(tmp_path / "out")]) == 0
    rows = list(csv.DictReader((tmp_path / "out/study.csv").open()))
    assert [float(row["iou"]) for row in rows] == pytest.approx([1, 2 / 3, 1], abs=0.06)
    assert all(float(row["interaction_time"]) > 0 and row["participant"] == "'=P1" for row in rows)


def test_without_a_folder_it_opens_on_the_samples(visit, tmp_path):
    server, url = start_server("--token", "long-secret", cwd=tmp_path)
    try:
        page = visit(url)
        expect(page.locator("#title")).to_have_text("astronaut.png")
        expect(page.locator("#tip img")).to_be_visible()
    finally:
        server.kill(), server.wait()
    assert (tmp_path / "haista-samples/haista.sqlite").is_file()
