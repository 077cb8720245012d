import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

from mien import ImageError
from mien.imaging.images import as_pixels, read_reduced
from portraits import portrait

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
