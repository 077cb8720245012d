import cv2
import numpy as np
import pytest

from mien import integral_image
from synthetic import texture


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (2, 7), (67, 41)])
def test_tables(size):
    image = texture(0, *size) | 1
    for kind, power in (("plain", 1), ("squared", 2)):
        expected = np.pad((image.astype(np.int64) ** power).cumsum(0).cumsum(1), ((1, 0), (1, 0)))
        np.testing.assert_array_equal(integral_image(image, kind).table, expected, strict=True)
    y, x = np.indices(image.shape)
    for (row, column), value in np.ndenumerate(integral_image(image, "tilted").table):
        assert value == image[abs(x - column + 1) <= row - y - 1].sum()


def test_colour_and_strides():
    rgb = texture(1, 50, 40, 3)[::-1, 3::2]
    np.testing.assert_array_equal(integral_image(rgb), cv2.integral(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)))


def test_rectangle_sums_broadcast():
    image = texture(2, 30, 20)
    sums = integral_image(image).sum(np.arange(26)[:, None], 3, 5, np.arange(18))
    assert sums.tolist() == [
        [image[3 : 3 + height, x : x + 5].sum() for height in range(18)] for x in range(26)
    ]


def test_tilted_rectangle_sums():
    image = texture(3, 30, 20)
    y, x = np.indices(image.shape)
    for left, top, width, height in [(10, 2, 7, 4), (5, 0, 15, 5), (29, 10, 1, 9)]:
        along, across = (x - left + 1) + (y - top), (y - top) - (x - left + 1)
        inside = (along >= 0) & (along < 2 * width) & (across >= 0) & (across < 2 * height)
        assert integral_image(image, "tilted").sum(left, top, width, height) == image[inside].sum()


def test_sums_pass_32_bits():
    assert integral_image(np.full((3000, 3000), 255, np.uint8))[-1, -1] == 255 * 3000**2
    assert (
        integral_image(np.full((300, 300), 255, np.uint8), "squared").sum(0, 0, 300, 300) == (255 * 300) ** 2
    )


@pytest.mark.parametrize(
    ("kind", "rect"),
    [
        ("plain", rect)
        for rect in [
            (-1, 0, 2, 2),
            (0, -1, 2, 2),
            (7, 0, 4, 2),
            (0, 7, 2, 2),
            (3, 3, -1, 1),
            (2**32, 0, 1, 1),
        ]
    ]
    + [("tilted", rect) for rect in [(1, 0, 2, 2), (9, 0, 2, 2), (4, 3, 3, 3)]],
)
def test_rectangles_must_fit(kind, rect):
    with pytest.raises(ValueError, match="leaves the 10x8 image"):
        integral_image(texture(0, 10, 8), kind).sum(*rect)


def test_bad_arguments():
    with pytest.raises(ValueError, match="plain, squared, tilted, got 'cubed'"):
        integral_image(texture(0, 4, 4), "cubed")
    with pytest.raises(ValueError, match="float64"):
        integral_image(texture(0, 4, 4)).sum(0.5, 0, 1, 1)
