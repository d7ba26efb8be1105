"""A mouse, a pen or a finger on the annotator's page."""

import io

import numpy as np
from PIL import Image

from annotator_driver import settle

MARKS = {(255, 0, 255): (14, 13), (0, 255, 0): (24, 23)}  # a colour, and the pixel that has it


class Pointer:
    """Draws at the photo's coordinates, with a mouse, a pen or a finger."""

    def __init__(self, page, kind="mouse"):
        self.page, self.kind, self.input = page, kind, page.context.new_cdp_session(page)
        self.locate()

    def screenshot(self):
        return np.array(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"))

    def locate(self):
        shot = self.screenshot()
        ratio = shot.shape[1] / self.page.viewport_size["width"]
        positions = [(np.argwhere((shot == colour).all(axis=2)).mean(axis=0)[::-1] + 0.5) / ratio for colour in MARKS]
        first, second = np.array(list(MARKS.values())) + 0.5
        self.scale = np.mean((positions[1] - positions[0]) / (second - first))
        self.origin = np.mean(positions, axis=0) - self.scale * (first + second) / 2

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

    def touch(self, kind, *positions):
        self.input.send(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [] if kind == "End" else positions}
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            settle(self.page)
