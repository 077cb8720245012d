"""JPEG files: what they are decoded to, and those that are cut short."""

import io

import numpy as np
from PIL import Image, JpegImagePlugin

from mien.imaging.arrays import Pixels, Planes
from mien.imaging.modes import from_pillow
from mien.imaging.orientation import orientation_of, upright_view

_REDUCTIONS = (8, 4, 2, 1)
# A smaller JPEG is quick to decode to RGB, and then gives exactly the results of its array.
_LUMA_ABOVE_PIXELS = 10**6
_END_MARKER = b"\xff\xd9"
# Arbitrary coded data, with each of the eight restart markers in case the decoder is waiting for one.
_FILLER = b"".join(bytes(range(0xA5, 0xE5)) + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8))
# The decoder fills what a file lacks with mid-grey, which converting its colours may shift a little.
_FILL_LEVELS = range(126, 131)


class Jpeg(JpegImagePlugin.JpegImageFile):
    """Pillow's reader, which takes a file if it holds all its pixels, with or without an end marker."""

    _was_ended = False

    def _open(self) -> None:
        super()._open()
        assert self.fp is not None
        self._scan_start = self.fp.tell()

    def choose_decoding(self, most: int, allow_grey: bool, with_chroma: bool) -> int:
        """Choose the size and the channels to decode to. Return how many times smaller the image will be."""
        width, height = self.size
        factor = next(each for each in _REDUCTIONS if each <= min(most, width, height))
        mode = None
        if allow_grey and (factor > 1 or width * height > _LUMA_ABOVE_PIXELS):
            mode = "L" if not with_chroma else "YCbCr" if self._holds_ycbcr() else None
        # Pillow returns None for a JPEG that it can only decode in full, such as a lossless one.
        return factor if self.draft(mode, (width // factor, height // factor)) else 1

    def _holds_ycbcr(self) -> bool:
        """A file that holds RGB says so in Adobe's marker, or in the names of its components."""
        return self.info.get("adobe_transform") != 0 and bytes(each[0] for each in self.layer) != b"RGB"

    def decode(self) -> Pixels | Planes:
        """Return upright views of the memory that the decoder wrote to. Copying would take half as long again."""
        if self.mode == "CMYK":
            return from_pillow(self)
        is_grey = self.mode == "L"
        # Pillow gives a pixel of three channels four bytes.
        stored = np.zeros((self.height, self.width) if is_grey else (self.height, self.width, 4), np.uint8)
        self.im = Image.frombuffer("L" if is_grey else "RGBX", self.size, stored).im
        self.load()
        pixels = upright_view(stored, orientation_of(self))
        if self.mode == "YCbCr":
            return Planes(pixels[:, :, 0], pixels[::2, ::2, 1], pixels[::2, ::2, 2])
        return pixels if is_grey else pixels[:, :, :3]

    def load_read(self, read_bytes: int) -> bytes:
        if (data := super().load_read(read_bytes)) or self._was_ended:
            return data
        self._was_ended = True
        self._check_is_whole()
        return _END_MARKER

    def load_end(self) -> None:
        """Recovery tools put an end marker on a file that is cut short. The last pixel shows if it may be one."""
        last = self.im.getpixel((self.width - 1, self.height - 1))
        if all(level in _FILL_LEVELS for level in np.ravel(last)[: len(self.getbands())]):
            self._check_is_whole()

    def _check_is_whole(self) -> None:
        assert self.fp is not None
        self.fp.seek(0)
        header, scans = self.fp.read(self._scan_start), self.fp.read().partition(_END_MARKER)[0]
        if not _has_all_pixels(header + scans.rstrip(b"\xff")):
            raise OSError("the file is truncated, and lacks part of the image")


def _has_all_pixels(data: bytes) -> bool:
    """The decoder invents what is missing without a word, but then the image depends on what follows the data."""
    bare, filled = (
        JpegImagePlugin.JpegImageFile(io.BytesIO(data + ending)).tobytes()
        for ending in (_END_MARKER, _FILLER + _END_MARKER)
    )
    return bare == filled
