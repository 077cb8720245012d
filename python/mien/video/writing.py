"""Writing frames as an MP4 file that any player shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from mien.video.reading import Frame

_TICK = Fraction(1, 90_000)
_USUAL_STEP = round(Fraction(1, 25) / _TICK)


@contextmanager
def writing_video(file: BinaryIO, comment: str) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds an RGB frame. The file is seekable, such as one from `writing`."""
    if "libx264" not in av.codecs_available:
        raise OSError(f"{file.name}: cannot be written, because this build of PyAV has no libx264")
    try:
        with av.open(file, "w", format="mp4") as container:
            container.metadata["comment"] = comment
            encoder = _Encoder(container)
            yield encoder.add
            encoder.encode(None)
    except av.FFmpegError as error:
        raise OSError(f"{file.name}: cannot be written: {error.strerror}") from error


class _Encoder:
    def __init__(self, container: OutputContainer) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "20", "bf": "0"})
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.colorspace = Colorspace.ITU601
        self._stream.codec_context.thread_type = "AUTO"
        self._reformatter = VideoReformatter()
        self._last_tick, self._step = -1, _USUAL_STEP

    def add(self, frame: Frame) -> None:
        pixels, codec = frame.pixels, self._stream.codec_context
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            # Players expect colour at half the resolution, which needs even sides.
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        if self._last_tick < 0:
            codec.height, codec.width = pixels.shape[:2]
        picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
        picture = self._reformatter.reformat(picture, codec.width, codec.height, "yuv420p")
        # The encoder needs ticks that rise, and two times may be closer than a tick.
        tick = max(round(frame.time / _TICK), self._last_tick + 1)
        if self._last_tick >= 0:
            self._step = tick - self._last_tick
        self._last_tick = tick
        picture.pts, picture.time_base = self._last_tick, _TICK
        self.encode(picture)

    def encode(self, picture: av.VideoFrame | None) -> None:
        """None ends the stream."""
        for packet in self._stream.encode(picture):
            # MP4 takes only the last frame's duration from its packet. It lasts as long as the one before.
            packet.duration = self._step
            self._container.mux(packet)
