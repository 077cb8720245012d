"""Deep files are written here byte by byte, or by OpenCV, from a picture whose 8-bit values are known."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from mien.imaging.images import as_pixels

GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)
RGB = np.dstack([GREY, GREY[::-1], GREY[:, ::-1] // 2])


def deepened(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16 if bits <= 16 else np.uint32)


def tiff(samples, *, bits=None, photometric=1, order="<"):
    data = samples.astype(samples.dtype.newbyteorder(order)).tobytes()
    if bits:
        data = np.packbits(samples[..., None] >> np.arange(bits)[::-1] & 1).tobytes()
    height, width = samples.shape
    tags = {256: width, 257: height, 258: bits or 8 * samples.itemsize, 259: 1, 262: photometric, 273: 8}
    tags |= {277: 1, 278: height, 279: len(data), 339: "uif".index(samples.dtype.kind) + 1}
    entries = b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, value) for tag, value in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    return header + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def png(samples, **chunks):
    height, width, channels = np.atleast_3d(samples).shape
    header = struct.pack(">IIBBxxx", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data))
        + kind.encode()
        + data
        + struct.pack(">I", zlib.crc32(kind.encode() + data))
        for kind, data in {"IHDR": header, **chunks, "IDAT": rows, "IEND": b""}.items()
    )


def check(file, expected, tolerance=0):
    for image in (file, Image.open(io.BytesIO(file))):
        pixels = as_pixels(image)
        assert (pixels.shape, pixels.dtype) == (expected.shape, np.uint8)
        np.testing.assert_allclose(pixels.astype(int), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("bits", [8, 9, 10, 12, 14, 16])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("kind", ["png", "pnm", "tif", "uncompressed tif"])
def test_any_depth_in_a_16_bit_container(kind, pixels, bits):
    samples = deepened(pixels if pixels.ndim == 2 else pixels[:, :, ::-1], bits)
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "uncompressed" in kind else []
    check(cv2.imencode(f".{kind[-3:]}", samples, options)[1].tobytes(), pixels)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("dimming", [2, 5, 40])
def test_a_dark_picture_that_was_scaled_up_stays_dark(pixels, dimming):
    check(png(deepened(pixels // dimming, 16)), pixels // dimming)


def test_a_header_overrules_the_samples():
    dark = GREY // 5
    samples = deepened(dark, 12)
    check(tiff(samples, bits=12), dark)
    check(b"P5 32 8 4095\n" + samples.astype(">u2").tobytes(), dark)
    check(b"P5 32 8 1000\n" + np.rint(dark / 0.255).astype(">u2").tobytes(), dark)
    check(png(samples, sBIT=b"\x0c"), dark)
    check(png(samples << 4, sBIT=b"\x0c"), dark)
    check(png(deepened(RGB // 5, 12), sBIT=b"\x0c" * 3), RGB // 5)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "samples",
    [
        *(deepened(GREY, bits).astype(np.uint32) for bits in (8, 12, 16, 24, 32)),
        deepened(GREY, 31).astype(np.int32),
        (deepened(GREY, 16).astype(int) - 2**15).astype(np.int16),
        deepened(GREY, 15).astype(np.int16),
        *(np.float32(GREY / 255 * white) for white in (1, 7.5, 255, 4095, 65535)),
        np.float32(GREY / 127.5 - 1),
    ],
    ids=lambda samples: f"{samples.dtype} to {samples.max()}",
)
def test_integers_and_floats_of_any_range(samples, order):
    check(tiff(samples, order=order), GREY)


def test_floats_that_overshoot_or_are_missing():
    samples = np.float32([[-0.02, 0.2, 1.03, np.nan, np.inf, -np.inf]])
    check(tiff(samples), np.array([[0, 51, 255, 0, 255, 0]]))


@pytest.mark.parametrize(
    "negative", [~GREY, deepened(~GREY, 16), deepened(~GREY, 12), np.float32(~GREY / 255)], ids=range(4)
)
def test_white_is_zero(negative):
    check(tiff(negative, photometric=0), GREY)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
def test_deep_transparency(pixels, bits):
    samples, expected = deepened(pixels, bits), pixels.copy()
    expected[1, 5] = 255
    check(png(samples, tRNS=samples[1, 5:6].astype(">u2").tobytes()), expected)
    for opaque in (2**bits - 1, 65535):
        alpha = np.full(GREY.shape, opaque)
        alpha[1, 5] = 0
        check(png(np.dstack([samples, alpha])), np.broadcast_to(np.atleast_3d(expected), RGB.shape))
