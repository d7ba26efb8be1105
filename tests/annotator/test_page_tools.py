"""The page's tools, lists and windows, in Chromium, with a stand-in for the model."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pointing import Pointer
from stand_in import StandIn, block

from annotating import exported
from annotator_driver import settle
from haista_d2.annotator.database import new_key
from haista_d2.annotator.models import gesture_refusal
from haista_d2.annotator.schema import Change
from haista_d2.annotator.store import class_names, label_of
from haista_d2.annotator.suggestions import Suggestions
from haista_d2.formats import read_image
from helpers import dump, mask_rle, rle_mask, stored_objects

CTRL = 2


@pytest.fixture
def segmenter():
    return StandIn()


class Fitted(Pointer):
    """For the fitted view of a photo whose masks may cover anything."""

    size = (80, 60)

    def locate(self):
        area = self.page.locator("canvas").bounding_box()
        room = np.array([area["width"], area["height"]])
        self.scale = ((room - 32) / self.size).min()
        self.origin = (area["x"], area["y"]) + (room - self.scale * np.array(self.size)) / 2

    def colours(self, *points):
        shot = self.screenshot()
        return np.array([shot[round(spot["y"]), round(spot["x"])] for spot in map(self.at, points)], int)

    def select(self, point):
        self.draw([point], modifiers=CTRL)


def put(photos, image_id=1, **masks):
    """An object for each mask, in a class of that name."""
    change = {"id": new_key(), "force": True, "classes": [], "objects": []}
    for name, mask in masks.items():
        value = {"image_id": image_id, "class_id": name, "segmentation": mask_rle(mask), "origin": "imported"}
        change["classes"].append({"id": name, "value": {"name": name}})
        change["objects"].append({"id": f"{name}-{image_id}", "value": value})
    photos.store.apply(Change(**change))


def masks(photos, image_id=1):
    return [rle_mask(item["segmentation"]) for item in stored_objects(photos.store, image_id)]


def labels(photos, image_id=1):
    names = class_names(photos.store.classes())
    return [label_of(item, names) for item in stored_objects(photos.store, image_id)]


def kinds(photos):
    return [[stroke["kind"] for stroke in item["strokes"]] for item in stored_objects(photos.store)]


def chosen(page):
    return page.locator("#objects [aria-current=true] span")


def type_class(page, name, key="Enter"):
    page.keyboard.press("c")
    page.keyboard.insert_text(name)
    page.keyboard.press(key)


def found_file(folder, objects, name="found.json"):
    """A file of predictions on the first photo, from each one's class, score and mask."""
    content = json.loads((folder / "data.json").read_text())
    content["annotations"] = [
        {"id": number, "image_id": 1, "category_id": category, "score": score, "segmentation": mask_rle(mask)}
        for number, (category, score, mask) in enumerate(objects, 1)
    ]
    return dump(folder / name, content)


# Gestures


@pytest.mark.parametrize("kind", ["mouse", "pen", "touch"])
def test_gestures_mix_on_one_object_and_a_new_box_replaces_the_old(serve, visit, photos, segmenter, kind):
    pointer = Fitted(visit(serve(), has_touch=kind == "touch"), kind)
    steps = [
        ("w", [(5, 5), (20, 20)]),
        ("i", [(15, 15)]),
        ("o", [(30.5, 20.5), (32.5, 20.5)]),
        ("s", [(10, 12), (10, 18)]),
        ("w", [(40, 30), (70, 50), (10, 10)]),
    ]
    for key, points in steps:
        pointer.page.keyboard.press(key)
        pointer.draw(points)
    sketch, base = segmenter.calls[-1]
    given = {name: stroke.round(1).tolist() for name, stroke in sketch.items()}
    assert len(sketch.items()) == 4 and base is None
    assert given == {
        "edge": [[10, 12], [10, 18]],
        "inside": [[15, 15]],
        "outside": [[30.5, 20.5], [32.5, 20.5]],
        "box": [[10, 10], [40, 30]],
    }
    pointer.press("Enter")
    content = exported(photos, "--all")
    (entry,) = content["annotations"]
    assert [stroke.get("kind") for stroke in entry["strokes"]] == ["inside", "outside", None, "box"]
    assert entry["area"] == 30 * 20 - 2 and content["info"]["psob_version"] == 2


def test_outside_corrects_a_mask_and_begins_no_object(serve, visit, photos, segmenter):
    put(photos, cat=block(10, 10, 30, 30))
    pointer = Fitted(visit(serve()))
    pointer.press("o")
    pointer.draw([(60, 40)])
    expect(pointer.page.locator("#toast")).to_contain_text("First draw a box")
    pointer.draw([(20.5, 15.5)])
    assert np.array_equal(masks(photos), [block(10, 10, 30, 30) & ~block(20, 15, 21, 16)])
    assert len(segmenter.calls) == 1 and segmenter.calls[0][1].box == (10, 10, 30, 30)

    pointer.press("Escape", "w")
    pointer.draw([(50, 20)])
    expect(pointer.page.locator("#toast")).to_contain_text("Drag from one corner")
    pointer.draw([(50, 20), (70, 40)])
    pointer.press("o")
    pointer.draw([(60, 30)])
    pointer.draw([(70, 25)], modifiers=1)  # Alt-click on the box's side leaves nothing that says where the object is.
    assert kinds(photos) == [["outside"]]


def put_boxes(photos):
    boxes = [[5, 5, 20, 10], [60, 40, 30, 30], [30, 20, 10, 10]]
    objects = [{"id": f"b{n}", "value": {"image_id": 1, "box": box}} for n, box in enumerate(boxes)]
    photos.store.apply(Change(id="boxes", objects=objects))


def test_imported_boxes_become_masks_in_one_step(serve, visit, photos):
    put_boxes(photos)
    pointer = Fitted(visit(serve()))
    pointer.select((35, 25))
    pointer.press("i")
    pointer.draw([(35, 25)])
    pointer.page.get_by_text("Boxes to masks").click()
    settle(pointer.page)
    assert np.array_equal(masks(photos), [block(5, 5, 25, 15), block(60, 40, 80, 60), block(30, 20, 40, 30)])
    expect(pointer.page.get_by_text("Boxes to masks")).to_be_hidden()
    pointer.press("Control+z")
    assert kinds(photos) == [[], [], ["box", "inside"]]


def test_a_model_for_edge_strokes_says_so_and_nothing_is_stored(serve, visit, photos, segmenter):
    segmenter.edges_only = True
    photos.store.gesture_refusal = gesture_refusal(segmenter)
    put_boxes(photos)
    pointer = Fitted(visit(serve()))
    pointer.press("w")
    pointer.draw([(40, 5), (60, 15)])
    expect(pointer.page.locator("#toast")).to_contain_text("takes edge strokes alone")
    pointer.press("Shift+w", "s")
    pointer.draw([(40, 5), (60, 15)])
    pointer.press("o")
    pointer.draw([(50, 10)])
    assert kinds(photos) == [[], [], [], [None]] and len(exported(photos, "--all")["annotations"]) == 4


def test_brightness_and_contrast_change_the_view_alone(serve, visit, photos, folder):
    levels = np.arange(8) * 36
    Image.fromarray(np.tile(np.repeat(levels, 10).astype(np.uint8), (60, 1))).save(folder / "1.png")
    page = visit(serve())
    page.keyboard.press("l")
    pointer, middles = Fitted(page), [(x, 30) for x in range(5, 80, 10)]
    for brightness, contrast in ((1, -1), (-1, 1)):
        page.fill("[name=brightness]", str(brightness))
        page.fill("[name=contrast]", str(contrast))
        settle(page)
        expected = (np.clip(levels * 2.0**brightness, 0, 255) - 127.5) * 2.0**contrast + 127.5
        assert pointer.colours(*middles)[:, 0] == pytest.approx(np.clip(expected, 0, 255), abs=4)
    page.get_by_text("Reset", exact=True).click()
    settle(page)
    assert pointer.colours(*middles)[:, 0].tolist() == levels.tolist()


# Selecting and hiding


def test_only_a_second_click_at_one_place_steps_to_the_object_below(serve, visit, photos):
    put(photos, car=block(5, 5, 75, 55), door=block(20, 15, 50, 50), mirror=block(40, 20, 48, 28))
    pointer = Fitted(visit(serve()))
    for point, name in [((25, 40), "door"), *(((44, 24), name) for name in ("mirror", "door", "car", "mirror"))]:
        pointer.select(point)
        expect(chosen(pointer.page)).to_contain_text(name)


def test_one_object_can_be_hidden_and_nothing_is_drawn_unseen(serve, visit, photos, folder):
    put(photos, cat=block(10, 10, 30, 30), dog=block(45, 25, 70, 50))
    pointer = Fitted(visit(serve()))
    page, pixels = pointer.page, read_image(folder / "1.png")

    def tinted():
        settle(page)
        return (pointer.colours((20.5, 20.5), (60.5, 40.5)) != pixels[[20, 40], [20, 60]]).any(axis=1).tolist()

    page.locator("#objects li", has_text="cat").get_by_title("Hide").click()
    assert tinted() == [False, True]
    pointer.select((20, 20))
    expect(chosen(page)).to_have_count(0)
    pointer.select((60, 40))
    pointer.press("Shift+h")
    page.locator("#objects li", has_text="cat").get_by_title("Show").click()
    page.mouse.move(0, 0)
    assert tinted() == [True, False]
    pointer.press("h")
    pointer.draw([(2, 50), (8, 58)])
    assert tinted() == [True, False]
    expect(page.locator("[data-command=hide]")).to_have_attribute("aria-pressed", "false")


def test_in_a_crowd_the_list_and_the_canvas_lead_to_each_other(serve, visit, photos):
    ships = [block(x, y, x + 1, y + 1) for y in range(5, 55, 10) for x in range(5, 75, 10)]
    values = [{"image_id": 1, "proposed": "ship", "segmentation": mask_rle(mask)} for mask in ships]
    photos.store.apply(Change(id="v", objects=[{"id": f"s{n}", "value": value} for n, value in enumerate(values)]))
    put(photos, sea=block(0, 0, 40, 30))
    pointer = Fitted(visit(serve()))
    page = pointer.page
    assert len(set(page.locator("#objects li").all_text_contents())) == 36
    pointer.select((6 + 6 / pointer.scale, 5.5))
    expect(chosen(page)).to_have_text("ship 1")
    expect(chosen(page)).to_be_in_viewport()

    row, plain = page.get_by_text("ship 35"), pointer.colours((65.5, 45.5))
    row.hover()
    settle(page)
    assert (pointer.colours((65.5, 45.5)) != plain).any()
    pointer.press(*"+++")
    row.click()
    pointer.press("Escape")
    pointer.select((40, 30))  # the canvas's middle
    expect(chosen(page)).to_have_text("ship 35")


# Clicks and keys that come too soon


def test_a_double_click_acts_once(serve, visit, photos):
    put(photos, a=block(0, 0, 9, 9), b=block(10, 0, 19, 9), c=block(20, 0, 29, 9))
    page = visit(serve())
    for target in (page.get_by_title("Delete", exact=True).first, page.locator("[data-command=done]")):
        target.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            settle(page)
    assert labels(photos) == ["a", "b"]
    assert [image["status"] for image in photos.listing()] == ["done", *["untouched"] * 3]


def test_no_key_changes_a_photo_that_is_out_of_sight(serve, visit, photos):
    put(photos, cat=block(10, 10, 30, 30), dog=block(45, 25, 70, 50))
    pointer, held = Fitted(visit(serve())), []
    page = pointer.page
    pointer.select((60, 40))
    pointer.press("Delete")
    pointer.select((20, 20))
    page.route("**/images/2?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/images/2?*"):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("2")
    page.get_by_title("Delete", exact=True).click()
    held[0].continue_()
    expect(page.locator("#title")).to_have_text("2.png")

    page.route("**/api/**", lambda route: route.abort())
    page.keyboard.press("Control+z")
    expect(page.locator("#toast")).to_contain_text("That step was on 1.png")
    page.unroute("**/api/**")
    settle(page)
    assert labels(photos) == ["cat"]
    pointer.press("Control+z")
    assert labels(photos) == ["cat", "dog"] and page.locator("#title").text_content() == "1.png"


# Two windows


def test_a_second_window_knows_new_classes_and_namesakes_are_one(serve, visit, photos):
    url = serve()
    first, second = Fitted(visit(url)), Fitted(visit(url))
    second.press("ArrowRight")
    type_class(first.page, "buoy")
    first.draw([(10, 10), (20, 20)])
    second.press("ArrowLeft")
    expect(second.page.locator("#objects span")).to_have_text(["buoy 1"])
    second.press("d")
    assert labels(photos) == ["buoy"]

    first.press("ArrowRight", "ArrowRight")
    for window in (first, second):
        type_class(window.page, "ship")
        window.draw([(10, 10), (20, 20)])
    type_class(first.page, "raft")
    first.press("2")
    second.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(second.page.locator("#classes span")).to_have_text(["buoy", "ship", "raft"])
    second.page.get_by_title("Rename or merge").nth(1).click()
    second.page.fill("[name=name]", "boat")
    second.page.get_by_role("button", name="Save").click()
    expect(second.page.locator("#classes span")).to_have_text(["buoy", "boat", "raft"])
    settle(second.page)
    assert labels(photos, 2) == labels(photos, 3) == ["boat"]


def test_taking_theirs_gives_up_that_object_alone(serve, visit, photos):
    put(photos, cat=block(10, 10, 30, 30), dog=block(45, 25, 70, 50))
    pointer, held = Fitted(visit(serve())), []
    page = pointer.page
    pointer.select((20, 20))
    put(photos, cat=block(10, 10, 35, 35))
    page.route("**/changes", lambda route: held.append(route), times=1)
    type_class(page, "lynx")
    pointer.draw([(60, 40)], modifiers=CTRL, wait=False)
    page.keyboard.press("3")
    held[0].continue_()
    with page.expect_navigation():
        page.get_by_role("button", name="Take theirs").click()
    settle(page)
    assert labels(photos) == ["cat", "lynx"] and masks(photos)[0].sum() == 25 * 25


# A server that fails


def test_a_mask_that_was_lost_on_its_way_is_fetched_again(serve, visit, photos):
    pointer, held = Fitted(visit(serve())), []
    page = pointer.page
    pointer.draw([(10, 10), (20, 20)])
    page.route("**/mask", lambda route: held.append(route), times=1)
    with page.expect_response("**/changes"):
        pointer.draw([(30, 30)], wait=False)
    expect(page.locator("#saved")).to_have_text("Saved")
    page.route("**/changes", lambda route: route.abort())
    held[0].abort()
    expect(page.locator("#saved")).to_have_text("Not saved yet")
    page.unroute("**/changes")
    settle(page)
    assert np.array_equal(masks(photos), [block(10, 10, 30, 30)])


def test_a_hung_server_is_named_and_all_waiting_sweeps_show(serve, visit, photos):
    put(photos, cat=block(10, 10, 30, 30))
    pointer, held = Fitted(visit(serve())), []
    page, spots = pointer.page, [(40, 10), (50, 10), (60, 10)]
    pointer.select((20, 20))
    pointer.press("b")
    plain = pointer.colours(*spots)
    page.evaluate("() => { const wait = setTimeout; setTimeout = (run, time) => wait(run, time / 20); }")
    page.route(re.compile("/(mask|changes)$"), lambda route: held.append(route), times=2)
    pointer.draw(*([spot] for spot in spots), wait=False)
    expect(page.locator("#banner")).to_contain_text("it does not answer")
    page.locator("#banner").evaluate("(banner) => banner.hidden = true")
    assert (pointer.colours(*spots) != plain).any(axis=1).all()
    for route in held:
        route.continue_()
    settle(page)
    assert all(masks(photos)[0][y, x] for x, y in spots)


# The brush, the eraser and the hand


def test_a_sweep_edits_the_mask_under_it_and_nothing_along_the_border(serve, visit, photos):
    put(photos, cat=block(5, 10, 30, 30), speck=block(60, 40, 61, 41))
    pointer = Fitted(visit(serve()))
    pointer.press("b")
    pointer.draw([(10, 12), (-8, 12), (-8, 50), (10, 50)])
    cat, _ = masks(photos)
    assert cat[12, 0] and cat[50, 0] and not cat[15:47, :5].any()

    pointer.press("Escape", "e")
    pointer.draw([(60, 40.5), (61, 40.5)])
    pointer.press("Enter")
    assert labels(photos) == ["cat"]
    pointer.press("Control+z")
    assert np.array_equal(masks(photos)[1], block(60, 40, 61, 41))


def test_a_palm_draws_nothing_before_the_first_pen_stroke(serve, visit, photos):
    pen = Fitted(visit(serve(), has_touch=True), "pen")
    pen.touch("Start", pen.at((60, 40)) | {"radiusX": 45, "radiusY": 35})
    pen.touch("End")
    pen.touch("Start", pen.at((60, 40)))  # from a screen that knows no sizes
    pen.input.send("Input.dispatchMouseEvent", {"type": "mouseMoved", "pointerType": "pen"} | pen.at((10, 10)))
    pen.touch("End")
    pen.draw([(10, 10), (20, 20)])
    assert kinds(photos) == [[None]]


# Classes and the layout


def test_tab_adds_a_new_class_and_a_slow_click_picks_one(serve, visit, photos):
    page = visit(serve())
    for name in ("ant", "bee", "cow", "an"):
        type_class(page, name, "Tab")
    expect(page.locator("#classes span")).to_have_text(["ant", "bee", "cow"])
    page.keyboard.press("c")
    page.keyboard.insert_text("be")
    page.get_by_title("bee").click(delay=300)
    expect(page.locator("#classes [aria-current=true] span")).to_have_text("bee")


def test_nothing_is_cut_at_any_width(serve, visit, photos, folder):
    (folder / "1.png").rename(folder / f"0 {'harbour survey ' * 6}frame 0017.png")
    put(photos, **{"a_container_ship_with_its_own_cranes_on_the_deck": block(10, 10, 30, 30)})
    page = visit(serve(suggestions=Suggestions.from_file(photos, folder / "data.json")))
    page.keyboard.press("l")
    cut = """() => [...document.querySelectorAll(
        "header > *, h2, h2 button, #tools > *, #light > *, footer button, #hints span, li span, .image b > :last-child"
    )].filter((node) => {
        const own = node.getBoundingClientRect();
        const room = node.closest("header, nav, main, aside, footer")?.getBoundingClientRect();
        const spills = node.scrollWidth > node.clientWidth + 1 || own.left < room?.left || own.right > room?.right;
        return node.checkVisibility() && spills;
    }).map((node) => node.outerHTML)"""
    for width in (768, 900, 1100, 1210):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate(cut) == []
        expect(page.get_by_text("y frame 0017.png", exact=True)).to_be_visible()
        expect(page.locator(".image small").first).to_be_visible()


# Suggestions


def test_suggestions_double_nothing_and_a_deleted_one_stays_away(serve, visit, photos, folder):
    frame = block(10, 10, 40, 40) & ~block(12, 12, 38, 38)
    picture, dog, bird = block(12, 12, 38, 38), block(50, 10, 70, 30), block(50, 40, 70, 55)
    found = [(3, 0.6, block(50, 10, 70, 28)), (17, 0.9, dog), (3, 0.8, picture), (3, 0.7, bird)]
    put(photos, frame=frame)
    pointer = Fitted(visit(serve(suggestions=Suggestions.from_file(photos, found_file(folder, found)))))
    rows = pointer.page.locator("#objects small")
    expect(rows).to_have_text(["suggested 70%", "suggested 80%", "suggested 90%", ""])
    pointer.press("w")
    pointer.draw([(50, 40), (70, 54)])  # The bird is drawn anew, and deleted.
    expect(rows).to_have_text(["50%", "suggested 80%", "suggested 90%", ""])
    pointer.press("Delete")
    pointer.select((60, 20))
    pointer.press("Delete")
    expect(rows).to_have_text(["suggested 80%", ""])

    for name in ("again.json", "once more.json"):
        Suggestions.from_file(photos, found_file(folder, found, name)).offer(1)
    page = visit(serve(suggestions=Suggestions.from_file(photos, folder / "once more.json")))
    page.keyboard.press("Shift+a")
    settle(page)
    assert np.array_equal(masks(photos), [frame, picture])
    assert {item["state"] for item in stored_objects(photos.store)} == {"accepted"}
