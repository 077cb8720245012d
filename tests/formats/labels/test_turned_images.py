"""Labels on images with an EXIF rotation, which many labelling tools ignore."""

import pytest
from PIL import Image

from portraits import save_turned

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def turned(tmp_path):
    for orientation in (3, 6):
        save_turned(Image.new("L", (60, 100)), tmp_path / f"{orientation}.jpg", orientation)


def imglab(name, left, size=""):
    box = f'<box left="{left}" top="10" width="20" height="20"/>'
    return f'<dataset><images><image file="{name}" {size}>{box}</image></images></dataset>'


def test_labels_that_only_fit_the_stored_image_are_refused(refusal):
    assert "EXIF rotation" in refusal("t.xml", imglab("6.jpg", 70))
    assert "EXIF rotation" in refusal("t.csv", "image,a_x,a_y\n6.jpg,80,20\n")


@pytest.mark.parametrize("text", [imglab("6.jpg", 10), imglab("3.jpg", 10, 'width="60" height="100"')])
def test_labels_that_fit_either_way_draw_a_warning(text, read):
    with pytest.warns(UserWarning, match=r"1 image\(s\), such as .*\.jpg, have an EXIF rotation"):
        read("t.xml", text)


def test_a_declared_size_can_settle_it(read):
    assert read("t.xml", imglab("6.jpg", 10, 'width="60" height="100"')).object_count == 1
