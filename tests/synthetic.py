"""Seeded images and models. The files are written here, from the peers' formats, and not by mien."""

import math

import numpy as np

from mien import Landmarker, _engine
from mien.landmarks.forests import Level, with_levels
from mien.training.cascades.soft.variation import no_variations


def texture(seed, width, height, channels=None):
    """Noise at two scales, with a black and a white patch."""
    rng = np.random.default_rng(seed)
    tail = (channels,) if channels else ()
    coarse = rng.integers(0, 176, (height // 7 + 1, width // 7 + 1, *tail)).repeat(7, 0).repeat(7, 1)
    image = (coarse[:height, :width] + rng.integers(0, 80, (height, width, *tail))).astype(np.uint8)
    for value in (0, 255):
        x, y = rng.integers(width), rng.integers(height)
        image[y : y + height // 3, x : x + width // 3] = value
    return image


def tag(name, *contents):
    return f"<{name}>\n{' '.join(map(str, contents))}</{name}>\n"


def haar_feature(rows, tilted=False):
    return tag("rects", *(tag("_", *row) for row in rows)) + tag("tilted", int(tilted))


def cascade_xml(window, features, stages, kind="HAAR"):
    """Each stage is a threshold and trees; each tree is the numbers of its nodes, and its leaves."""

    def stage(threshold, trees):
        weak = (tag("_", tag("internalNodes", *nodes), tag("leafValues", *leaves)) for nodes, leaves in trees)
        return tag("_", tag("stageThreshold", threshold), tag("weakClassifiers", *weak))

    cascade = tag(
        "cascade",
        *map(tag, ("stageType", "featureType", "width", "height"), ("BOOST", kind, *window), strict=False),
        tag("featureParams", tag("maxCatCount", 256 if kind == "LBP" else 0)),
        tag("stages", *(stage(*each) for each in stages)),
        tag("features", *(tag("_", feature) for feature in features)),
    )
    return '<?xml version="1.0"?>\n' + tag("opencv_storage", cascade)


def edge_cascade_xml(side=12):
    """Accepts, with a sum of 1, a window whose right half is far brighter than its left."""
    feature = haar_feature([(0, 0, side, side, -1), (side // 2, 0, side // 2, side, 2)])
    return cascade_xml((side, side), [feature], [(0.25, [((0, -1, 0, 1.3), (-1, 1))])])


def accepting_cascade_xml(side=12, stages=2):
    """Accepts every window that has contrast."""
    return cascade_xml(
        (side, side),
        [haar_feature([(0, 0, 2, 2, -1), (1, 0, 1, 2, 2)])],
        [(0, [((0, -1, 0, 0), (1, 1))])] * stages,
    )


def _cell(rng, window, across, down, tilted):
    """A rectangle that fits the window when it is repeated ``across`` by ``down`` times."""
    while True:
        width, height = rng.integers(1, [window[0] // across + 1, window[1] // down + 1]).tolist()
        left = down * height * tilted
        right, bottom = window[0] - across * width, window[1] - down * height - across * width * tilted
        if left <= right and bottom >= 0:
            return int(rng.integers(left, right + 1)), int(rng.integers(bottom + 1)), width, height


def _random_haar(rng, window, tilted, fractional):
    if fractional:
        rects = [_cell(rng, window, 1, 1, tilted) for _ in range(rng.integers(2, 4))]
        shares = [-1, 1] if len(rects) == 2 else [-1, 0.3, 0.7]
        area = window[0] * window[1] / 7.3
        return haar_feature(
            [(*r, share * area / (r[2] * r[3])) for r, share in zip(rects, shares, strict=True)], tilted
        )
    across, down = [(2, 1), (3, 1), (2, 2)][rng.integers(3)]
    x, y, width, height = _cell(rng, window, across, down, tilted)

    def cell(column, row, weight):
        u, v = column * width, row * height
        return (x + u - v * tilted, y + v + u * tilted, width, height, weight)

    parts = [cell(1, 0, across)] if down == 1 else [cell(0, 0, 2), cell(1, 1, 2)]
    return haar_feature([(x, y, across * width, down * height, -1), *parts], tilted)


def _random_children(rng, nodes):
    children, free = np.zeros(2 * nodes, int), [0, 1]
    for node in range(1, nodes):
        children[free.pop(rng.integers(len(free)))] = node
        free += [2 * node, 2 * node + 1]
    children[free] = -np.arange(nodes + 1)
    return children.reshape(-1, 2).tolist()


def random_cascade_xml(
    seed, window=(20, 20), *, lbp=False, tilted=False, fractional=False, stages=4, trees=6, nodes=1
):
    """Each stage passes about half of the windows."""
    rng = np.random.default_rng(seed)
    features = []

    def tree():
        numbers = []
        for children in _random_children(rng, nodes):
            test = rng.integers(-(2**31), 2**31, 8).tolist() if lbp else [rng.normal(0, 0.003)]
            numbers += [*children, len(features), *test]
            if lbp:
                features.append(tag("rect", *_cell(rng, window, 3, 3, False)))
            else:
                features.append(_random_haar(rng, window, tilted and rng.random() < 0.6, fractional))
        return numbers, (rng.uniform(0.5, 1.5, nodes + 1) * (-1) ** np.arange(nodes + 1)).tolist()

    chain = [(-0.3, [tree() for _ in range(trees)]) for _ in range(stages)]
    return cascade_xml(window, features, chain, "LBP" if lbp else "HAAR")


def written(folder, contents, name="model.xml"):
    path = folder / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def random_forests(seed, points=5, levels=3, pool=30, trees=12, depth=3):
    """Return a mean shape and its levels."""
    rng = np.random.default_rng(seed)

    def level():
        splits = rng.integers(0, pool, (trees, 3, 2**depth - 1))
        splits[:, 2] = rng.integers(-40, 40, splits[:, 2].shape)
        return Level(
            rng.integers(0, points, pool).astype(np.int32),
            rng.normal(0, 0.15, (pool, 2)).astype(np.float32),
            splits.astype(np.int16),
            rng.normal(0, 0.005, (trees, 2**depth, 2 * points)).astype(np.float32),
        )

    return rng.uniform(0.1, 0.9, 2 * points).astype(np.float32), [level() for _ in range(levels)]


def landmarker(mean, levels, card=None, **changes):
    arrays = {
        "grey_formula": 0,
        "box_inset": 0,
        "clamps": 1,
        "equalises": 0,
        "rotates_leaves": 1,
        "default_starts": 1,
    }
    arrays |= {"mean_shape": mean, "other_starts": np.empty(0, np.float32)}
    return Landmarker(with_levels(card or {}, arrays | changes, levels))


def dlib_integers(*values):
    encoded = b""
    for value in map(int, values):
        magnitude = abs(value).to_bytes(8, "little").rstrip(b"\0") or b"\0"
        encoded += bytes([len(magnitude) | (value < 0) << 7]) + magnitude
    return encoded


def _dlib_reals(values):
    return b"".join(
        dlib_integers(fraction * 2**24, exponent - 24) for fraction, exponent in map(math.frexp, values)
    )


def dlib_dat(mean, levels):
    """Thresholds gain a fraction, as dlib's have, which changes no comparison of whole numbers."""

    def listed(items, encode):
        return dlib_integers(len(items)) + b"".join(map(encode, items))

    def column(values):
        return dlib_integers(-len(values), -1) + _dlib_reals(values)

    def split(row):
        return dlib_integers(*row[:2]) + _dlib_reals([row[2] + row[0] % 4 / 4])

    def forest(level):
        trees = list(zip(level.splits, level.leaves, strict=True))
        return listed(trees, lambda tree: listed(tree[0].T, split) + listed(tree[1], column))

    anchors = listed(levels, lambda level: listed(level.anchors, dlib_integers))
    offsets = listed(levels, lambda level: listed(level.offsets, _dlib_reals))
    return dlib_integers(1) + column(mean) + listed(levels, forest) + anchors + offsets


def patches_of(geometry, luma, poses, chroma=()):
    """Return a soft cascade's patches around poses, without any variation."""
    photos, patches = _engine.PhotoSet(8, 8), np.empty((len(poses), geometry.engine.bytes), np.uint8)
    photos.add([np.ascontiguousarray(each) for each in (luma, *chroma)], np.empty((0, 5)), np.empty((0, 4)))
    plain = no_variations(len(poses)).reshape(-1, 1).view(np.float32)
    photos.cut(geometry.engine, np.zeros(len(poses), np.int32), np.float32(poses), plain, patches, 1)
    return patches
