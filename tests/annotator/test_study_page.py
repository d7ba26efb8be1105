"""The study's page, in Chromium."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from annotator_driver import settle
from haista_d2.annotator.study import Study
from helpers import dump, rectangle, ring, small_file

DOG = ring(rectangle(44, 21, 71, 54))
LANDMARK = (255, 0, 255)  # the colour of the photo's pixels from (50, 30) to (54, 34)


@pytest.fixture
def study(photos, segmenter, folder):
    """Of one dog."""
    with Image.open(folder / "1.png") as photo:
        photo.paste(LANDMARK, (50, 30, 54, 34))
        photo.save(folder / "1.png")
    content = small_file()
    return Study(
        photos, segmenter, dump(folder / "one.json", content | {"annotations": content["annotations"][1:2]}), 5
    )


def join(page, name):
    page.fill("#participant", name)
    page.keyboard.press("Enter")


def confirm(page, dialog, text=""):
    expect(page.locator(f"#{dialog}[open]")).to_contain_text(text)
    page.keyboard.press("Enter")


def pen(page):
    """Draws lines at the photo's coordinates. It finds them on the screen, so nothing may be drawn yet."""
    settle(page)
    shot = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    found = np.argwhere((shot == LANDMARK).all(axis=2))[:, ::-1]
    scale = (np.ptp(found, axis=0).mean() + 1) / 4
    origin = found.mean(axis=0) + 0.5 - scale * np.array([52, 32])

    def draw(*lines):
        for line in lines:
            first, *others = (origin + scale * np.array(line)).tolist()
            page.mouse.move(*first)
            page.mouse.down()
            for position in others:
                page.mouse.move(*position)
            page.mouse.up()

    return draw


def practise(page, condition):
    confirm(page, "briefing", condition)
    draw = pen(page)
    expect(page.locator("#title")).to_contain_text("Practice")
    draw(DOG[:3])
    page.keyboard.press("Enter")
    confirm(page, "ready")
    settle(page)
    return draw


def test_three_ways_of_drawing_are_practised_timed_and_scored(serve, visit, study, photos):
    page = visit(serve(study=study), ready=False)
    join(page, "P1")
    halves = [ring(rectangle(44, 21, 71, 43)), ring(rectangle(44, 30, 71, 43))]
    sides = [DOG + 0.2 * (np.roll(DOG, step, axis=0) - DOG) for step in (1, -1)]
    corners = list(zip(sides[0], DOG, sides[1], strict=True))
    for name, lines in (("Fine", [*DOG[:, None], DOG[:1]]), ("Rough", halves), ("Partial", corners)):
        practise(page, name)(*lines)
        page.keyboard.press("Enter")
    expect(page.locator("#results[open]")).to_contain_text("Rough outline")
    trials = photos.store.trials()
    assert [trial["iou"] for trial in trials] == pytest.approx([1, 2 / 3, 1], abs=0.08)
    assert [len(trial["strokes"]) for trial in trials] == [1, 2, 4]
    assert all(trial["interaction_time"] > 0 for trial in trials)

    page.keyboard.press("Enter")
    expect(page.locator("#welcome[open]")).to_be_visible()
    join(page, "p1")
    expect(page.locator("#taken[open] button:visible")).to_have_text(["Choose another name"])
    confirm(page, "taken", "Someone has finished as “P1”")
    join(page, "P2")
    expect(page.locator("#briefing[open]")).to_be_visible()
    assert len(study.plan("P2")["steps"]) == 3


def test_a_drawing_and_its_time_outlive_a_reload_and_the_tab(serve, visit, study, photos):
    page = visit(url := serve(study=study), ready=False)
    page.clock.install()
    join(page, "P1")
    draw = practise(page, "Fine")
    for vertex in DOG[:2]:
        page.clock.fast_forward(2000)
        draw([vertex])
    draw([(60, 40)])
    page.keyboard.press("?")
    for _ in range(20):
        page.clock.fast_forward(4000)
        page.keyboard.press("Shift")
    confirm(page, "help", "Click point by point")

    page.reload()
    settle(page)
    page.keyboard.press("Backspace")
    draw(DOG[2:3])
    context = page.context
    page.close()
    page = visit(url, context, ready=False)
    join(page, "P1")
    page.click("#taken [value=resume]")
    settle(page)
    page.keyboard.press("Enter")
    expect(page.locator("#briefing[open]")).to_contain_text("Rough")
    expect(page.locator("#saved")).to_have_text("Saved")
    (trial,) = photos.store.trials()
    assert trial["strokes"][0]["points"] == pytest.approx(DOG[:3].ravel(), abs=0.7)
    assert 2 < trial["interaction_time"] < 70


def test_a_drawing_that_waits_does_not_block_the_annotator(serve, visit, study, photos):
    study_url, annotator_url = (serve(**options).partition("?")[0] for options in ({"study": study}, {}))
    page = visit(f"{study_url}?token=long-secret", ready=False)
    join(page, "P1")
    practise(page, "Fine")(DOG)
    page.route("**/study/trials", lambda route: route.abort())
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("Not saved yet")

    # The browser's storage belongs to an address, and there the annotator would take the study's place.
    stored = page.evaluate("({ ...localStorage })")
    annotator = visit(f"{annotator_url}?token=long-secret")
    annotator.evaluate("(stored) => Object.assign(localStorage, stored) && null", stored)
    annotator.reload()
    settle(annotator)
    expect(annotator.locator("#title")).to_contain_text("1.png")
    assert stored.items() <= annotator.evaluate("({ ...localStorage })").items() and not photos.store.trials()

    context = page.context
    page.close()
    expect(visit(study_url, context, ready=False).locator("#welcome[open]")).to_be_visible()
    assert len(photos.store.trials()) == 1


def test_the_page_fits_a_phone_either_way_up(serve, visit, study):
    page = visit(serve(study=study), ready=False)
    join(page, "Participant 12")
    confirm(page, "briefing")
    settle(page)
    page.keyboard.press("?")
    for width, height in ((360, 640), (640, 360), (768, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        for part in page.locator("body > header :is(button, span), body > footer span, dialog[open]").all():
            expect(part).to_be_in_viewport(ratio=0.99)
            assert part.evaluate("(node) => node.scrollWidth <= node.clientWidth + 1")
        canvas = page.locator("#canvas").bounding_box()
        assert canvas["width"] == width and canvas["height"] > 0.6 * height
