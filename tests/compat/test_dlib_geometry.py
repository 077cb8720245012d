import pickle

import dlib
import numpy as np
import pytest

from mien.compat import dlib as ours

MEASURES = ["left", "top", "right", "bottom", "width", "height", "area", "is_empty", "center", "dcenter"]
MEASURES += ["tl_corner", "tr_corner", "bl_corner", "br_corner", "__str__"]
EXPRESSIONS = {
    **{name: lambda a, b, p, q, name=name: getattr(a, name)() for name in MEASURES},
    "intersect": lambda a, b, p, q: a.intersect(b),
    "union": lambda a, b, p, q: (a + b, a + p),
    "contains": lambda a, b, p, q: (a.contains(b), a.contains(p), a.contains(q.x, q.y)),
    "equality": lambda a, b, p, q: (a == b, a != b, a == type(a)(a)),
    "point sums": lambda a, b, p, q: (p + q, p - q, str(p)),
    "point products": lambda a, b, p, q: (p * 3, 2 * p, p * 1.5),
    "point quotients": lambda a, b, p, q: (p / 2, p / 2.5 + q / 7, type(p)(p / 2)),
    "normalize": lambda a, b, p, q: p.normalize() if p.x else None,
    "pickle": lambda a, b, p, q: pickle.loads(pickle.dumps((a, p))),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_geometry_equals_dlibs(name):
    """Small coordinates make empty, touching and negative rectangles common."""
    for numbers in np.random.default_rng(0).integers(-6, 7, (500, 12)).tolist():
        found, expected = (
            EXPRESSIONS[name](
                module.rectangle(*numbers[:4]),
                module.rectangle(*numbers[4:8]),
                module.point(*numbers[8:10]),
                module.point(*numbers[10:]),
            )
            for module in (ours, dlib)
        )
        assert repr(found) == repr(expected), numbers


def test_constructors():
    assert repr(ours.rectangle()) == repr(dlib.rectangle())
    assert ours.rectangle(left=1, top=2, right=3, bottom=5) == dlib.rectangle(
        left=1, top=2, right=3, bottom=5
    )
    assert ours.point(dlib.dpoint(1.5, -2.5)) == dlib.point(dlib.dpoint(1.5, -2.5))
    with pytest.raises(TypeError):
        ours.rectangle(0.5, 0, 4, 4)


@pytest.mark.parametrize(
    "value",
    [*np.float32([1.7, -1.7, np.nan]), np.float16(2.5), np.float64(1.7), np.uint8(3), 2.0, "3"],
    ids=repr,
)
def test_numbers_are_converted_or_refused_as_in_dlib(value):
    def outcome(module):
        try:
            return repr((module.rectangle(value, 0, 5, value), module.point(0, value)))
        except TypeError:
            return "refused"

    assert outcome(ours) == outcome(dlib)
