"""The frames of a video file, as a player shows them."""

import struct
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import av
lazy from av.container import InputContainer
lazy from av.video.reformatter import VideoReformatter
lazy from av.video.stream import VideoStream

from mien._base.files import PathLike
from mien._base.workers import thread_count
from mien.errors import ImageError
from mien.imaging.arrays import MAX_PIXELS, Pixels
from mien.video import require_pyav

# FFmpeg goes by a file's contents, and would follow a playlist to other files or to the network.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,mpegvideo,h264,hevc,gif",
}
# These containers store their duration. FFmpeg only estimates that of the others.
_STATE_THEIR_DURATION = ("mov", "matroska")
_SECONDS_OF_SLACK = 0.5
_USUAL_RATE = 25
_FRAMES_AHEAD = 4
# FFmpeg advises against giving a decoder more threads.
_MOST_THREADS = 16


class Frame(NamedTuple):
    """A picture of a video, from `read_frames`.

    Attributes
    ----------
    pixels : (H, W, 3) uint8 array
        RGB, upright. A frame that had to be turned is a view, whose rows are not contiguous.
    time : float
        In seconds from the start of the file.

    Examples
    --------
    >>> pixels, time = mien.Frame(np.zeros((480, 640, 3), np.uint8), 0.04)
    >>> pixels.shape, time
    ((480, 640, 3), 0.04)
    """

    pixels: Pixels
    time: float


def read_frames(path: PathLike, threads: int | None = None) -> Generator[Frame]:
    """Yield the frames of a local video file. The next few are decoded while you work on one.

    Parameters
    ----------
    path : path
    threads : int, optional
        For the decoder. The default is all cores.

    Yields
    ------
    Frame
        ``pixels, time``. Rotation, mirroring and the pixels' aspect ratio are applied.

    Raises
    ------
    ImageError
        If the file is no video, or is damaged. All frames that can be decoded come first.

    Examples
    --------
    >>> from PIL import Image
    >>> first, second = (Image.new("RGB", (64, 48), colour) for colour in ("red", "blue"))
    >>> first.save("clip.gif", append_images=[second], duration=40)
    >>> [(pixels.shape, time) for pixels, time in mien.read_frames("clip.gif")]
    [((48, 64, 3), 0.0), ((48, 64, 3), 0.04)]
    """
    with closing(_frames(path, thread_count(threads))) as frames, ThreadPoolExecutor(1) as decoder:
        for frame in decoder.map(lambda _: next(frames, None), repeat(None), buffersize=_FRAMES_AHEAD):
            if frame is None:
                return
            yield frame


def read_comment(path: PathLike) -> str:
    with _opened(path) as container:
        return container.metadata.get("comment", "")


@contextmanager
def _opened(path: PathLike) -> Iterator[InputContainer]:
    require_pyav()
    # Python's own open gives the usual errors. The prefix keeps FFmpeg from taking a name for an address.
    with Path(path).open("rb"):
        try:
            container = av.open(f"file:{Path(path)}", container_options=_LOCAL_ONLY)
        except av.FFmpegError:
            raise ImageError(f"{path}: not a video in a known format, or its header is damaged") from None
        with container:
            yield container


def _frames(path: PathLike, threads: int) -> Generator[Frame]:
    with _opened(path) as container:
        stream = next(iter(container.streams.video), None)
        if stream is None or stream.codec_context is None:
            raise ImageError(f"{path}: holds no video that can be decoded")
        stream.codec_context.thread_type, stream.codec_context.thread_count = (
            "AUTO",
            min(threads, _MOST_THREADS),
        )
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        start, step = (
            (container.start_time or 0) / av.time_base,
            1 / float(stream.guessed_rate or _USUAL_RATE),
        )
        reformatter, widening = VideoReformatter(), stream.sample_aspect_ratio or 1
        matrix, time = None, -step
        for frame in _decoded(path, container, stream):
            matrix = matrix or _display_matrix(frame)
            time = time + step if frame.time is None else frame.time - start
            width = max(1, round(frame.width * widening))
            if width * frame.height > MAX_PIXELS:
                raise ImageError(f"{path}: {width}x{frame.height} is over the limit of {MAX_PIXELS:,} pixels")
            pixels = reformatter.reformat(frame, width=width, format="rgb24", threads=1).to_ndarray()
            yield Frame(_upright(np.asarray(pixels, np.uint8), *matrix), time)


def _decoded(path: PathLike, container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Go on past damage as a player does, and report the first of it at the end."""
    count, end, damage = 0, 0.0, ""
    try:
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            try:
                frames = stream.decode(packet)
            except av.FFmpegError as error:
                damage = damage or f"damaged near frame {count}: {error.strerror}"
                continue
            count += len(frames)
            yield from frames
    except av.FFmpegError as error:
        damage = damage or f"cannot be read past frame {count}: {error.strerror}"
    if damage or not count:
        raise ImageError(f"{path}: {damage or 'holds no frames'}")
    duration = (container.duration or 0) / av.time_base
    # The last frame need not say how long it lasts.
    slack = max(_SECONDS_OF_SLACK, 2 * end / count)
    if container.format.name.startswith(_STATE_THEIR_DURATION) and end + slack < duration:
        raise ImageError(f"{path}: cut short after frame {count - 1}, at {end:.1f} of {duration:.1f} s")


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """Return a, b, c, d, such that a player shows the pixel x, y at a x + c y, b x + d y."""
    data = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if data is None else struct.unpack_from("5i", bytes(data))
    return a, b, c, d


def _upright(pixels: Pixels, a: int, b: int, c: int, d: int) -> Pixels:
    """Return a view. A tracker reads little of most frames, so a turned copy would cost more than tracking."""
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
