import io
import os
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from mien import ImageError
from mien.imaging.images import IMAGE_SUFFIXES, as_pixels, image_size, read_header
from mien.imaging.inputs import expand
from synthetic import texture, written

RGB = texture(1, 13, 9, 3)


def png(**options):
    Image.fromarray(RGB).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "wrap", [bytes, bytearray, memoryview, io.BytesIO, lambda data: SimpleNamespace(read=lambda: data)]
)
def test_bytes_and_file_objects(wrap):
    np.testing.assert_array_equal(as_pixels(wrap(png())), RGB)
    assert image_size(wrap(png())) == (13, 9)


def test_a_file_object_is_read_whole_and_left_as_it_was(tmp_path):
    with written(tmp_path, png(), "a.png").open("rb") as file:
        file.seek(5)
        np.testing.assert_array_equal(as_pixels(file), RGB)
        assert file.tell() == 5


def test_a_pipe():
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb") as file:
        Image.new("L", (8, 8), 77).save(file, "JPEG")
    with os.fdopen(reader, "rb") as file:
        assert (as_pixels(file) == 77).all()


def test_errors_name_the_source(tmp_path):
    path = written(tmp_path, "hello", "a.png")
    with path.open("rb") as file, pytest.raises(ImageError, match=r"a\.png: not an image"):
        as_pixels(file)
    with path.open() as file, pytest.raises(ImageError, match=r'a\.png: .*"rb"'):
        as_pixels(file)
    with pytest.raises(ImageError, match="the 5 bytes given: not an image"):
        as_pixels(b"hello")
    with pytest.raises(ImageError, match=r"the file object: .*empty"):
        as_pixels(io.BytesIO())


@pytest.mark.parametrize("chunk", [b"eXIf", b"zTXt"])
def test_exif_data_behind_the_pixels(chunk):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 6
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}", zip=True)
    early = png(exif=exif) if chunk == b"eXIf" else png(pnginfo=text)
    start, pixels, end = (early.index(kind) - 4 for kind in (chunk, b"IDAT", b"IEND"))
    late = early[:start] + early[pixels:end] + early[start:pixels] + early[end:]
    loaded = Image.open(io.BytesIO(late))
    loaded.load()
    for image in (early, late, Image.open(io.BytesIO(late)), loaded):
        np.testing.assert_array_equal(as_pixels(image), np.rot90(RGB, -1))
    assert read_header(late) == ((9, 13), 6)


def test_folders_take_each_format_that_pillow_decodes_by_itself():
    needs_a_handler = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF", "HEIF"}
    Image.init()
    readable = set(Image.OPEN) - needs_a_handler
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in readable}
    assert suffixes - IMAGE_SUFFIXES == {".fit", ".pcd"}


@pytest.mark.parametrize("pattern", ["", "*", "**"])
def test_what_is_passed_over_is_told(pattern, tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("a.AVIF", "b.cr2", ".hidden", "inner/c.jfif", "inner/d.txt"):
        (tmp_path / name).touch()
    skipped = []
    assert [path.name for path in expand(tmp_path / pattern, on_skip=skipped.append)] == ["a.AVIF", "c.jfif"]
    assert [path.name for path in skipped] == ["b.cr2", "d.txt"]
