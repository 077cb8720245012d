"""Features drawn over the mean of a cascade's positives."""

import math
from collections.abc import Sequence
from itertools import product

from PIL import Image, ImageDraw

from mien.imaging.features import Feature, Rect
from mien.imaging.images import Pixels

_PANEL_SIDE = 192
_GAP = 8
_COLUMNS = 5
_DARK, _LIGHT, _OUTLINE = (0, 0, 0, 190), (255, 255, 255, 190), (255, 196, 0, 255)


def draw_sheet(features: Sequence[Feature], ground: Pixels) -> Image.Image:
    """Return a sheet with the ``ground``, which has the window's size, and then each feature over it."""
    height, width = ground.shape
    zoom = max(1, round(_PANEL_SIDE / math.sqrt(width * height)))
    plain = (
        Image.fromarray(ground)
        .resize((width * zoom, height * zoom), Image.Resampling.BICUBIC)
        .convert("RGBA")
    )
    panels = [plain, *(Image.alpha_composite(plain, _overlay(each, plain.size, zoom)) for each in features)]
    pitch_x, pitch_y = plain.width + _GAP, plain.height + _GAP
    columns, rows = min(len(panels), _COLUMNS), math.ceil(len(panels) / _COLUMNS)
    sheet = Image.new("RGB", (columns * pitch_x - _GAP, rows * pitch_y - _GAP), "white")
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % _COLUMNS * pitch_x, index // _COLUMNS * pitch_y))
    return sheet


def _overlay(feature: Feature, size: tuple[int, int], zoom: int) -> Image.Image:
    layer = Image.new("RGBA", size)
    pen = ImageDraw.Draw(layer)
    for rect, is_light in _parts(feature):
        corners = [(x * zoom, y * zoom) for x, y in _corners(rect, feature.tilted)]
        pen.polygon(corners, fill=_LIGHT if is_light else _DARK, outline=_OUTLINE)
    return layer


def _parts(feature: Feature) -> list[tuple[Rect, bool]]:
    """Return each rectangle and whether it is light. An LBP feature has light cells around a dark one."""
    if feature.weights:
        return [(rect, weight > 0) for rect, weight in zip(feature.rects, feature.weights, strict=True)]
    x, y, width, height = feature.rects[0]
    return [
        ((x + column * width, y + row * height, width, height), (row, column) != (1, 1))
        for row, column in product(range(3), repeat=2)
    ]


def _corners(rect: Rect, tilted: bool) -> list[tuple[int, int]]:
    x, y, width, height = rect
    steps = (0, 0), (width, 0), (width, height), (0, height)
    return [(x + along - down * tilted, y + down + along * tilted) for along, down in steps]
