"""Frames and small videos, made from the portrait that Matplotlib ships."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image

from portraits import portrait

SIZE = (400, 240)


@cache
def head():
    """A square, whose middle half is the face."""
    return portrait(512).crop((85, 30, 445, 390))


def scene(*centres, side=140, angle=0, size=SIZE):
    """An RGB frame with a face at each of ``centres``, which need not be whole numbers. The last is in front."""
    frame = Image.new("RGB", size, (90, 110, 130))
    face = head().resize((side, side), Image.Resampling.LANCZOS).convert("RGBA")
    for x, y in centres:
        layer = Image.new("RGBA", size)
        layer.paste(face)
        middle = side / 2
        layer = layer.rotate(
            angle, Image.Resampling.BICUBIC, center=(middle, middle), translate=(x - middle, y - middle)
        )
        frame.paste(layer, mask=layer)
    return np.array(frame)


def walk(count, **options):
    return [scene((100 + 4 * step, 120), **options) for step in range(count)]


def noisy(frame, random, sigma=4):
    return (frame + random.normal(0, sigma, frame.shape)).round().clip(0, 255).astype(np.uint8)


def save_clip(
    path, frames, *, milliseconds=None, rotation=0, mirrored=False, aspect=1, codec="libx264", **options
):
    """Frames are stored as given. ``rotation``, ``mirrored`` and ``aspect`` tell a player how to show them."""
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt = "yuv444p" if context.width % 2 else "yuv420p"
        stream.time_base = context.time_base = Fraction(1, 1000)
        context.sample_aspect_ratio = Fraction(aspect)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for pixels, time in zip(frames, milliseconds or range(0, 40 * len(frames), 40), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def save_cut_short(path, count=50, **options):
    random = np.random.default_rng(0)
    whole = save_clip(path, [noisy(frame, random, 12) for frame in walk(count)], **options).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return path
