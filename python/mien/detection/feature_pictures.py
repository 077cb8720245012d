"""A cascade's first features, drawn over the mean of its positives."""

import numpy as np
from PIL import Image, ImageDraw

from mien.detection.classic import Feature, Rect, Stages
from mien.detection.detector import Detector
from mien.detection.soft import CHANNELS, TEST_BYTES, ZERO_PLANE, SoftStages

_PANEL_SIDE = 192
_GAP = 8
_COLUMNS = 5
_DARK, _LIGHT, _OUTLINE = (0, 0, 0, 190), (255, 255, 255, 190), (255, 196, 0, 255)


def draw_features(detector: Detector, count: int = 9) -> Image.Image:
    """Return a sheet with the mean positive, and then each of the first ``count`` features over it.

    A Haar feature, or a fern's test, subtracts its dark part from its light one. An imported cascade has a grey ground.
    """
    used = _first_tests(detector, count) if detector.is_soft else _first_features(detector, count)
    width, height = detector.window
    mean = detector.arrays.get("mean_positive", np.empty(0))
    pixels = (
        mean.astype(np.uint8).reshape(height, width)
        if mean.size == width * height
        else np.full((height, width), 128, np.uint8)
    )
    zoom = max(1, round(_PANEL_SIDE / (width * height) ** 0.5))
    ground = (
        Image.fromarray(pixels)
        .resize((width * zoom, height * zoom), Image.Resampling.BICUBIC)
        .convert("RGBA")
    )
    panels = [
        ground,
        *(Image.alpha_composite(ground, _overlay(feature, ground.size, zoom)) for feature in used),
    ]
    pitch_x, pitch_y = ground.width + _GAP, ground.height + _GAP
    sheet = Image.new(
        "RGB",
        (min(len(panels), _COLUMNS) * pitch_x - _GAP, -(-len(panels) // _COLUMNS) * pitch_y - _GAP),
        "white",
    )
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % _COLUMNS * pitch_x, index // _COLUMNS * pitch_y))
    return sheet


def _first_features(detector: Detector, count: int) -> list[Feature]:
    cascade = Stages.unpack(detector.arrays)
    nodes = [node for stage in cascade.stages for tree in stage.trees for node in tree.nodes]
    return [cascade.features[node.feature] for node in nodes[:count]]


def _first_tests(detector: Detector, count: int) -> list[Feature]:
    """Each as the cells that it compares, in the pixels of the model's window."""
    scan, window = SoftStages.unpack(detector.arrays).stages[0], np.array(detector.window)
    cell = 2 * np.sqrt(window.prod()) / scan.frame.object_pixels
    corner = (window - cell * np.array([scan.frame.columns, scan.frame.rows])) / 2

    def square(plane: int, x: int, y: int) -> Rect:
        left, top = (corner + cell * np.array([x, y])).round().astype(int).tolist()
        side = round(cell * 2 ** (plane // CHANNELS))
        return left, top, side, side

    tests = scan.judge.tests.reshape(-1, TEST_BYTES)[:count].tolist()
    cells = [[square(*test[at : at + 3]) for at in (0, 3) if test[at] != ZERO_PLANE] for test in tests]
    return [Feature(rects, [1.0, -1.0][: len(rects)], False) for rects in cells if rects]


def _overlay(feature: Feature, size: tuple[int, int], zoom: int) -> Image.Image:
    layer = Image.new("RGBA", size)
    pen = ImageDraw.Draw(layer)
    parts = [
        (rect, _LIGHT if weight > 0 else _DARK)
        for rect, weight in zip(feature.rects, feature.weights, strict=False)
    ]
    if not feature.weights:
        x, y, width, height = feature.rects[0]
        parts = [
            ((x + i % 3 * width, y + i // 3 * height, width, height), _DARK if i == 4 else _LIGHT)
            for i in range(9)
        ]
    for rect, colour in parts:
        pen.polygon(
            [(x * zoom, y * zoom) for x, y in _corners(rect, feature.tilted)], fill=colour, outline=_OUTLINE
        )
    return layer


def _corners(rect: Rect, tilted: bool) -> list[tuple[int, int]]:
    x, y, width, height = rect
    steps = (0, 0), (width, 0), (width, height), (0, height)
    return [(x + along - down * tilted, y + down + along * tilted) for along, down in steps]
