"""The frames of a video file, as a player shows them."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

lazy import av
lazy from av.container import InputContainer
lazy from av.stream import Disposition

from mien._base.files import PathLike
from mien._base.workers import thread_count
from mien.errors import ImageError
from mien.imaging.arrays import MAX_PIXELS, Pixels
from mien.video import require_pyav
lazy from mien.video.decoding import Decoder
lazy from mien.video.display import Shown, as_shown

# FFmpeg goes by a file's contents, and would follow a playlist to other files or to the network.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,mpegvideo,h264,hevc,gif",
}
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
        In seconds from the start of the file. Each frame's is greater than the last's.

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
        ``pixels, time``. The file's crop, rotation, mirroring and aspect ratio are applied.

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
    with closing(read_shown(path, threads, allow_planes=False)) as frames:
        yield from (Frame(each.rgb(), each.time) for each in frames)


def read_shown(path: PathLike, threads: int | None, allow_planes: bool) -> Generator[Shown]:
    frames = _frames(path, thread_count(threads), allow_planes)
    with closing(frames), ThreadPoolExecutor(1) as decoder:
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


def _frames(path: PathLike, threads: int, allow_planes: bool) -> Generator[Shown]:
    with _opened(path) as container:
        films = (each for each in container.streams.video if Disposition.attached_pic not in each.disposition)
        stream = next(films, None)
        if stream is None or stream.codec_context is None:
            raise ImageError(f"{path}: holds no video that can be decoded")
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", min(threads, _MOST_THREADS)
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        decoder = Decoder(container, stream)
        try:
            yield from as_shown(decoder.timed_frames(), stream, allow_planes)
        except (av.FFmpegError, ValueError) as error:
            raise ImageError(f"{path}: {getattr(error, 'strerror', error)}") from error
        if problem := decoder.problem():
            raise ImageError(f"{path}: {problem}")
