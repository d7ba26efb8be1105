"""The page, in Chromium. Positions on the screen are found in screenshots, not asked of the page."""

import base64
import json
import shutil
import time
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pointing import MARKS, Pointer

from annotating import exported, imported, mark
from annotator_driver import settle, start_server
from haista_d2.annotator.access import launch_page
from haista_d2.annotator.importing import Importer
from haista_d2.annotator.schema import Change
from haista_d2.annotator.store import class_names
from haista_d2.annotator.suggestions import Suggestions
from haista_d2.cli import main
from haista_d2.formats import read_image, read_psob
from helpers import fill, mask_rle, overlap, rectangle, ring, rle_mask, stored_objects

CAT, DOG = (5, 6, 34, 31), (44, 21, 71, 54)  # on the first photo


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
    pointer = Pointer(visit(serve(annotator="a1"), device_scale_factor=ratio, has_touch=kind == "touch"), kind)
    fitted = pointer.scale
    pointer.page.mouse.move(**pointer.at((12, 8)))
    for _ in range(abs(notches)):
        pointer.page.mouse.wheel(0, -100 * notches / abs(notches))
    settle(pointer.page)
    pointer.locate()
    assert np.sign(round(np.log(pointer.scale / fitted), 1)) == np.sign(notches)
    pointer.draw(*corners(CAT))
    pointer.press("Enter", "d")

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
    pointer = Pointer(page)
    x, y = (pointer.origin[:, None, None] + pointer.scale * (np.indices((60, 80))[::-1] + 0.5)).astype(int)
    plain = pointer.screenshot()[y, x]
    assert np.array_equal(plain, read_image(photos.folder / "1.png"))
    pointer.press("h")
    assert np.array_equal((pointer.screenshot()[y, x] != plain).any(axis=2), mask)


def test_a_large_photo_and_its_mask_are_drawn_in_place_when_zoomed_out(serve, visit, photos, folder):
    mask = fill([ring([500, 2900, 2300, 300, 3900, 1500]), ring([2000, 1000, 2600, 1200, 2100, 1800])], (3000, 4000))
    Image.fromarray(read_image(folder / "1.png")).resize((4000, 3000), Image.NEAREST).save(folder / "1.png")
    photos.store.apply(Change(id="v", objects=[{"id": "a", "value": {"image_id": 1, "segmentation": mask_rle(mask)}}]))
    page = visit(serve())
    page.wait_for_load_state("networkidle")
    pointer = Pointer(page)
    x, y = (pointer.origin[:, None, None] + pointer.scale * (np.indices((60, 80))[::-1] + 0.5)).astype(int)
    tinted = pointer.screenshot()[y, x].astype(int)
    pointer.press("h")
    assert overlap(np.abs(pointer.screenshot()[y, x] - tinted).max(axis=2) > 15, mask[25::50, 25::50]) > 0.9


def test_pinches_zoom_and_draw_nothing(serve, visit, photos):
    pointer = Pointer(visit(serve(), has_touch=True), "touch")
    scale, (x, y) = pointer.scale, pointer.at((19, 18)).values()
    pointer.touch("Start", {"x": x - 50, "y": y, "id": 0})
    for kind, reach in (("Start", 50), ("Move", 60), ("Move", 75), ("End", 75)):
        pointer.touch(kind, {"x": x - reach, "y": y, "id": 0}, {"x": x + reach, "y": y, "id": 1})
    settle(pointer.page)
    pointer.locate()
    assert pointer.scale == pytest.approx(1.5 * scale, rel=0.02) and pointer.at((19, 18))["x"] == pytest.approx(
        x, abs=2
    )

    # A trackpad sends a pinch as a wheel with Ctrl, and a two-finger drag as a slanted wheel.
    for modifiers, across, down in ((2, 0, 20), (0, 30, -10)):
        wheel = {"type": "mouseWheel", "x": x, "y": y, "deltaX": across, "deltaY": down, "modifiers": modifiers}
        pointer.input.send("Input.dispatchMouseEvent", wheel)
        settle(pointer.page)
    pointer.locate()
    assert pointer.scale < 1.4 * scale and list(pointer.at((19, 18)).values()) == pytest.approx([x - 30, y + 10], abs=2)
    assert not stored_objects(photos.store)


def test_classes_edits_and_undo_for_everything(serve, visit, photos):
    pointer, store = Pointer(visit(serve())), photos.store
    page, history = pointer.page, []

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

    def edit_class(position, **fields):
        page.get_by_title("Rename or merge").nth(position).click()
        page.fill("[name=name]", fields.get("name", "x"))
        page.select_option("[name=into]", fields.get("into", ""))
        page.get_by_role("button", name="Save").click()

    step(type_class, "cat")
    for stroke in corners(CAT):
        step(pointer.draw, stroke)
    step(pointer.press, "Enter")
    step(type_class, "<b>dgo</b>")
    for stroke in [*corners(DOG), [(10, 50), (14, 50)]]:
        step(pointer.draw, stroke)
    step(pointer.draw, [(12, 50)], modifiers=1)  # Alt-click removes the stray stroke.
    assert overlap(rle_mask(stored_objects(store)[1]["segmentation"]), truth(DOG)) > 0.93
    before = rle_mask(stored_objects(store)[1]["segmentation"])
    pointer.press("b", *"[" * 5)
    step(pointer.draw, [(75.5, 5.5)])
    pointer.press("e")
    step(pointer.draw, [(60.5, 40.5)])
    assert np.argwhere(rle_mask(stored_objects(store)[1]["segmentation"]) != before).tolist() == [[5, 75], [40, 60]]
    step(pointer.press, "a")
    assert labels(store) == ["cat", "<b>dgo</b>"] and not page.locator("aside li b").count()
    step(edit_class, 1, name="dog")
    pointer.draw([(20, 20)], modifiers=2)  # Ctrl-click selects.
    step(pointer.press, "2")
    assert labels(store) == ["dog", "dog"]
    step(edit_class, 1, into="cat")
    assert labels(store) == ["cat", "cat"]
    step(pointer.press, "Delete")
    step(pointer.press, "d")
    expect(page.locator("#title")).to_have_text("2.png")

    history.append(snapshot())
    for state in history[-2::-1]:
        pointer.press("Control+z")
        assert snapshot() == state
    expect(page.locator("#title")).to_have_text("1.png")
    for state in history[1:]:
        pointer.press("Meta+Shift+z")
        assert snapshot() == state


def test_idle_time_is_not_counted(serve, visit, photos):
    start = time.perf_counter()
    pointer = Pointer(visit(serve()))
    pointer.draw(*corners(CAT)[:2])
    pointer.page.evaluate(
        "() => { const now = performance.now.bind(performance); performance.now = () => now() + 60000; }"
    )
    pointer.draw(corners(CAT)[2])
    pointer.page.wait_for_timeout(500)
    pointer.press("Enter")
    assert 0.5 < stored_objects(photos.store)[0]["interaction_time"] < time.perf_counter() - start


def test_a_killed_server_a_closed_tab_and_a_reload_lose_nothing(visit, photos, folder):
    server, url = start_server(folder)
    try:
        pointer = Pointer(visit(url))
        pointer.draw(*corners(CAT)[:2])
        server.kill(), server.wait()
        assert len(stored_objects(photos.store)[0]["strokes"]) == 2  # What was shown as saved is on the disk.
        pointer.draw(*corners(CAT)[2:], wait=False)
        expect(pointer.page.locator("#banner")).to_contain_text("The server is gone")
        expect(pointer.page.locator("#saved")).to_have_text("Not saved yet")
        server, _ = start_server(folder, port=urlsplit(url).port)
        settle(pointer.page)
        assert overlap(rle_mask(stored_objects(photos.store)[0]["segmentation"]), truth(CAT)) > 0.93

        pointer.press("Enter")
        pointer.draw(corners(DOG)[0], wait=False)
        server.kill(), server.wait()
        pointer.draw(*corners(DOG)[1:3], wait=False)
        pointer.page.close()
        server, _ = start_server(folder, port=urlsplit(url).port)
        pointer.page = visit(url.partition("?")[0], pointer.page.context)
        pointer.page.reload()
        settle(pointer.page)
        pointer.input = pointer.page.context.new_cdp_session(pointer.page)
        pointer.draw(corners(DOG)[3])  # The unfinished object is still the active one.
    finally:
        server.kill(), server.wait()
    cat, dog = stored_objects(photos.store)
    assert len(cat["strokes"]) == len(dog["strokes"]) == 4
    assert overlap(rle_mask(dog["segmentation"]), truth(DOG)) > 0.93


@pytest.mark.parametrize(("choice", "strokes"), [("Keep mine", [0, 2, 3]), ("Take theirs", [0, 1])])
def test_two_tabs_cannot_silently_overwrite_each_other(serve, visit, photos, choice, strokes):
    url = serve()
    first = Pointer(visit(url))
    first.draw(corners(DOG)[0])
    other = visit(url)
    other.keyboard.press("h")  # The mask may cover the marks.
    settle(other)
    second, held = Pointer(other), []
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
    pointer = Pointer(visit(serve()))
    pointer.press("v")
    pointer.draw([(50, 30)])
    pointer.press("s")
    pointer.draw([(50, 54), (65, 54)])
    mask = rle_mask(stored_objects(photos.store)[0]["segmentation"])
    assert overlap(mask, truth(DOG)) > 0.93 and np.array_equal(mask[:38], truth(DOG)[:38])
    pointer.press("Backspace", "Backspace")
    assert np.array_equal(rle_mask(stored_objects(photos.store)[0]["segmentation"]), truth((44, 21, 71, 44)))


def test_suggestions_are_accepted_or_hidden(serve, visit, photos, folder):
    page = visit(serve(suggestions=Suggestions.from_file(photos, folder / "data.json")))
    expect(page.locator("#objects li")).to_have_count(2)
    page.keyboard.press("m")
    expect(page.locator("#objects li")).to_have_count(0)
    settle(page)
    pointer = Pointer(page)
    pointer.press("m")
    pointer.draw([(50, 30)], modifiers=2)
    pointer.press("Enter", "d")
    expect(page.locator("#open-suggestions")).to_contain_text("One suggestion is not accepted")
    page.get_by_role("button", name="Go back").click()
    assert photos.store.mark(1)["value"] is None
    pointer.press("d")
    page.get_by_role("button", name="Delete them").click()
    expect(page.locator("#title")).to_have_text("2.png")
    settle(page)
    pointer.press("Shift+a")
    assert labels(photos.store) == ["dog"] and labels(photos.store, 2) == ["cat", "dog"]

    pointer.press("n")
    pointer.draw(*corners((7, 6, 34, 33)))
    pointer.press("Enter", "Shift+a")  # The suggested cat was sketched meanwhile.
    assert [item["state"] for item in stored_objects(photos.store, 3)] == ["suggested", "accepted", "accepted"]
    pointer.press("d")  # So it is not open, and nothing is asked.
    expect(page.locator("#title")).to_have_text("4.png")
    settle(page)
    pointer.press("d")
    page.get_by_role("button", name="Accept them").click()
    expect(page.locator("#count")).to_have_text("3 of 4 done")
    settle(page)
    assert labels(photos.store, 4) == ["cat", "dog"]


def test_the_list_drops_and_the_export(serve, visit, photos, folder):
    (folder / "2.png").write_bytes(b"broken")
    pointer = Pointer(visit(serve()))
    page, name = pointer.page, "&lt;i&gt; ü'.png"
    pointer.draw(*corners(CAT))
    pointer.press("d", "x")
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


def test_a_changed_photo_is_flagged_and_its_objects_are_kept_or_dropped(serve, visit, photos, folder):
    imported(photos, folder / "data.json")
    mark(photos, 1, 2, 3)
    for name in ("1.png", "2.png"):
        Image.fromarray(read_image(folder / name)[::-1, ::-1]).save(folder / name)
    (folder / "3.png").unlink()
    page = visit(serve())
    expect(page.locator("#changed")).to_contain_text("has changed since it was annotated")
    expect(page.locator(".image small")).to_contain_text(["changed", "changed", "missing", "in progress"])
    expect(page.locator("#count")).to_have_text("0 of 3 done")
    page.mouse.click(600, 400)
    page.keyboard.press("r")
    settle(page)
    assert len(stored_objects(photos.store)) == 2 and photos.store.mark(1)["value"]

    page.get_by_role("button", name="Keep the objects").click()
    expect(page.locator("#count")).to_have_text("1 of 3 done")
    expect(page.locator("#changed")).to_be_hidden()
    page.keyboard.press("n")
    page.get_by_role("button", name="Drop the objects").click()
    expect(page.get_by_title("2.png")).to_contain_text("untouched")
    expect(page.locator("#title")).to_have_text("2.png")
    expect(page.locator("#objects li")).to_have_count(0)
    assert [image["file_name"] for image in exported(photos)["images"]] == ["1.png"]


def test_the_open_list_keeps_up_with_renamed_and_replaced_photos(serve, visit, photos, folder):
    imported(photos, folder / "data.json")
    shutil.copy(folder / "1.png", folder / "0.png")
    page = visit(serve())
    expect(page.locator("#toast")).to_contain_text("identical to 1.png")
    (folder / "2.png").rename(folder / "renamed.png")
    Image.fromarray(np.zeros((9, 9, 3), np.uint8)).save(folder / "0.png")
    page.get_by_title("2.png").click()
    expect(page.locator("#title")).to_have_text("renamed.png")
    expect(page.locator("#objects li")).to_have_count(2)
    page.get_by_title("0.png").click()
    expect(page.locator("#title")).to_have_text("0.png")


def test_a_folder_of_boxes_comes_in_is_shown_and_goes_out(serve, visit, photos, folder, tmp_path):
    source = tmp_path / "yolo"
    for part in ("images", "labels"):
        (source / part).mkdir(parents=True)
    shutil.move(folder / "1.png", source / "images/a.png")
    (source / "labels/a.txt").write_text("0 0.25 0.3 0.4 0.4\n0 0.71875 0.625 0.3375 0.55\n")
    (source / "data.yaml").write_text("names: [café]", "utf-8")
    page = visit(serve())
    page.set_input_files("#folder", source)
    expect(page.locator("#report")).to_contain_text("Imported 2 objects")
    page.keyboard.press("Escape")
    expect(page.locator("#title")).to_have_text("yolo/images/a.png")
    expect(page.locator("#objects small")).to_have_text(["box", "box"])
    settle(page)
    pointer = Pointer(page)
    x, y = (round(value) for value in pointer.at((20, 30)).values())  # on the first box's lower edge
    outlined = pointer.screenshot()[y, x]
    pointer.press("h")
    assert (pointer.screenshot()[y, x] != outlined).any()
    pointer.press("h", "c")
    page.keyboard.type("cafe\u0301\n")
    pointer.draw([(50, 30)], modifiers=2)
    pointer.draw(*corners(DOG))
    pointer.press("Enter", "d")

    page.get_by_role("button", name="Export").click()
    page.select_option("[name=format]", "coco-rle")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    content = json.loads(zipfile.ZipFile(download.value.path()).read("annotations/instances_default.json"))
    box, dog = content["annotations"]
    assert (box["bbox"], box["segmentation"], len(photos.store.classes())) == ([4, 6, 32, 24], [], 1)
    assert overlap(rle_mask(dog["segmentation"]), truth(DOG)) > 0.93


def test_the_launch_page_lets_in_and_two_servers_leave_each_other_alone(serve, visit, photos):
    links = [serve(token=token) for token in ("first-secret", "second-secret")]
    first = visit(launch_page(photos.store.id, links[0]).as_uri(), ready=False)
    expect(first.locator("#title")).to_have_text("1.png")
    visit(links[1], first.context)
    first.reload()
    expect(first.locator("#title")).to_have_text("1.png")
    assert "token" not in first.url
    expect(visit(first.url, ready=False).locator("body")).to_contain_text("needs its token")


def test_without_a_folder_it_opens_on_the_samples(visit, tmp_path):
    server, url = start_server("--token", "long-secret", cwd=tmp_path)
    try:
        page = visit(url)
        expect(page.locator("#title")).to_have_text("astronaut.png")
        expect(page.locator("#tip img")).to_be_visible()
    finally:
        server.kill(), server.wait()
    assert (tmp_path / "haista-samples/haista.sqlite").is_file()
