from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import mien
from portraits import portrait
from synthetic import texture


def detections(box, angle=0):
    return mien.Detections(np.float32([box]), np.ones(1, np.float32), np.float32([angle]))


def test_the_eyes_land_on_the_template_in_colour():
    pixels = np.array(portrait(512))
    faces = mien.find_faces(pixels, min_size=80)
    for eye, colour in ((slice(36, 42), (0, 255, 0)), (slice(42, 48), (0, 0, 255))):
        x, y = faces.points[0, eye].mean(axis=0).round().astype(int)
        pixels[y - 4 : y + 5, x - 4 : x + 5] = colour
    crops = mien.align_faces(pixels, faces, size=224)
    assert (crops.shape, crops.dtype) == ((len(faces), 224, 224, 3), np.uint8)
    for colour, place in (((0, 255, 0), (77, 104)), ((0, 0, 255), (147, 104))):
        found = np.argwhere(np.abs(crops[0] - np.array(colour)).max(axis=2) < 40).mean(axis=0)[::-1]
        np.testing.assert_allclose(found, place, atol=7)


def umeyama(source, target):
    """The 2x3 similarity that takes ``source`` nearest to ``target`` (Umeyama 1991)."""
    centred_source, centred_target = source - source.mean(axis=0), target - target.mean(axis=0)
    left, values, right = np.linalg.svd(centred_target.T @ centred_source)
    signs = np.array([1, np.sign(np.linalg.det(left @ right))])
    linear = (left * signs) @ right * (values @ signs) / np.square(centred_source).sum()
    return np.column_stack([linear, target.mean(axis=0) - linear @ source.mean(axis=0)])


@pytest.mark.parametrize("size", [112, 224])
@pytest.mark.parametrize("yaw", [0, 0.5, 1.1])
def test_the_points_are_fitted_to_the_template_as_insightface_fits_them(yaw, size):
    template = np.array(
        [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
    )
    x, y = (mien.Landmarker.load().mean_shape - 0.5).T
    shape = (
        (x * np.cos(yaw) + 0.3 * np.sin(yaw) * (np.arange(68) == 30) + 1j * y) * 50 * np.exp(0.3j)
        + 128
        + 128j
    )
    points = np.float32([np.column_stack([shape.real, shape.imag])])
    five = np.array([points[0, 36:42].mean(axis=0), points[0, 42:48].mean(axis=0), *points[0, [30, 48, 54]]])
    # Red and green are x and y, so each pixel of a crop tells where it was taken from.
    ramps = np.dstack([*np.indices((256, 256))[::-1], np.zeros((256, 256))]).astype(np.uint8)
    one = np.ones(1, np.float32)
    crop = mien.align_faces(ramps, mien.Faces(np.ones((1, 4), np.float32), one, points, one, one), size)[0]
    inverse = np.linalg.inv(np.vstack([umeyama(five, template * size / 112), [0, 0, 1]]))[:2]
    expected = np.dstack([*np.indices((size, size))[::-1], np.ones((size, size))]) @ inverse.T
    np.testing.assert_allclose(crop[..., :2], expected, atol=1.1)


def test_a_rolled_face_gives_the_same_crop():
    pixels = np.asarray(portrait(512))
    faces = mien.find_faces(pixels, min_size=80)
    x, y = np.moveaxis(faces.points, 2, 0)
    rolled = replace(faces, points=np.dstack([y, pixels.shape[1] - 1 - x]))
    difference = mien.align_faces(np.rot90(pixels), rolled).astype(int) - mien.align_faces(pixels, faces)
    assert np.abs(difference).mean() < 0.5


def test_a_box_is_cut_exactly_and_turned_by_its_angle():
    pixels = texture(0, 60, 60, 3)
    wanted = pixels[10:42, 20:52]
    np.testing.assert_allclose(mien.align_faces(pixels, detections((20, 10, 32, 32)), 32)[0], wanted, atol=0)
    turned = mien.align_faces(np.rot90(pixels), detections((10, 8, 32, 32), 90), 32)
    np.testing.assert_allclose(turned[0].astype(int), wanted, atol=1)


def test_fine_detail_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (900, 450))
    crop = mien.align_faces(Image.fromarray(stripes), detections((150, 150, 571, 571), 20))
    np.testing.assert_allclose(crop, 127.5, atol=4)


def test_outside_the_image_is_black():
    white = np.full((40, 40), 255, np.uint8)
    crop = mien.align_faces(white, detections((-20, 0, 40, 40)), 40)[0]
    assert (crop[:, :20].max(), crop[:, 20:].min()) == (0, 255)
    assert not mien.align_faces(white, detections((500, 0, 40, 40))).any()


def test_no_faces_and_no_size():
    blank = np.zeros((40, 40), np.uint8)
    assert mien.align_faces(blank, mien.find_faces(blank)).shape == (0, 112, 112, 3)
    with pytest.raises(ValueError, match="size must be"):
        mien.align_faces(blank, mien.find_faces(blank), 0)
