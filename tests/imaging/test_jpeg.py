import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

from mien import ImageError
from mien.imaging.images import as_pixels, read_reduced
from portraits import portrait, save_turned

KINDS = {
    "baseline": {},
    "optimised": {"optimize": True},
    "restarts": {"restart_marker_blocks": 2},
    "progressive": {"progressive": True},
}


def encoded(**options):
    file = io.BytesIO()
    portrait(48).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", [1, 2])
def test_the_end_marker_is_not_needed(kind, missing):
    whole = encoded(**KINDS[kind])
    expected = cv2.imdecode(np.frombuffer(whole, np.uint8), cv2.IMREAD_COLOR_RGB)
    np.testing.assert_array_equal(as_pixels(whole[:-missing]), expected)
    np.testing.assert_array_equal(*(read_reduced(each, 4, True).pixels for each in (whole[:-missing], whole)))
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("kind", ["baseline", "optimised", "restarts"])
def test_wherever_a_file_is_cut_it_is_an_error(kind):
    whole = encoded(**KINDS[kind])
    for length in range(whole.index(b"\xff\xda") + 14, len(whole) - 3):
        with pytest.raises(ImageError, match="truncated"):
            read_reduced(whole[:length], 8, True)


def test_a_progressive_file_that_is_cut_within_a_scan_is_an_error():
    whole = encoded(progressive=True)
    for scan in (whole.index(b"\xff\xda"), whole.rindex(b"\xff\xda")):
        with pytest.raises(ImageError, match="truncated"):
            as_pixels(whole[: scan + 20])


@pytest.mark.parametrize("kind", ["baseline", "optimised", "restarts"])
@pytest.mark.parametrize("share", [0.05, 0.4, 0.7])
@pytest.mark.parametrize("reduction", [1, 8])
def test_an_end_marker_does_not_mend_a_file_that_is_cut(kind, share, reduction):
    whole = encoded(**KINDS[kind])
    start = whole.index(b"\xff\xda") + 14
    cut = whole[: start + int(share * (len(whole) - start))]
    with pytest.raises(ImageError, match="truncated"):
        read_reduced(cut + b"\xff\xd9", reduction, True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_whole_file_may_end_in_grey_and_hold_other_pictures(kind, mode):
    picture, file = portrait(48).convert(mode), io.BytesIO()
    picture.paste((128,) * len(mode), (0, 16, *picture.size))
    picture.save(file, "JPEG", comment=encoded(), **KINDS[kind])
    np.testing.assert_array_equal(as_pixels(file.getvalue() + encoded()), as_pixels(Image.open(file)))


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:4:4"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_planes_are_upright_and_show_the_colours(orientation, subsampling, tmp_path):
    path = save_turned(portrait(301), tmp_path / "a.jpg", orientation, subsampling=subsampling, quality=95)
    planes, rgb = read_reduced(path, 2, True, with_chroma=True).pixels, read_reduced(path, 2, False).pixels
    luma, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    for plane, expected in zip(planes, (luma, blue[::2, ::2], red[::2, ::2]), strict=True):
        assert np.abs(plane - expected.astype(int)).mean() < 0.5


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_decoding_in_place_gives_opencvs_pixels(orientation, mode, tmp_path):
    path = save_turned(portrait(51).convert(mode), tmp_path / "a.jpg", orientation)
    expected = cv2.imread(path, cv2.IMREAD_GRAYSCALE if mode == "L" else cv2.IMREAD_COLOR_RGB)
    np.testing.assert_array_equal(read_reduced(path, 1, True, with_chroma=True).pixels, expected, strict=True)


@pytest.mark.parametrize("kind", ["L", "CMYK", "RGB", "RGB without Adobe's marker"])
def test_a_file_without_chroma_gives_its_pixels(kind):
    file = io.BytesIO()
    portrait(64).convert(kind.split()[0]).save(file, "JPEG", keep_rgb=True)
    data = file.getvalue().replace(b"Adobe", b"Other") if "marker" in kind else file.getvalue()
    expected = Image.open(io.BytesIO(data))
    expected.draft(None, (32, 37))
    pixels = read_reduced(data, 2, True, with_chroma=True).pixels
    np.testing.assert_array_equal(pixels, expected.convert("L" if kind == "L" else "RGB"), strict=True)
