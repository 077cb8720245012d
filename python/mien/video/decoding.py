"""Decoding a video stream past any damage, with a rising time for each frame."""

from collections.abc import Iterator

import av
from av.container import InputContainer
from av.video.stream import VideoStream

# These containers store their duration. FFmpeg only estimates that of the others.
_STATE_THEIR_DURATION = ("mov", "matroska", "flv")
# These store only when each frame is decoded. What FFmpeg guesses from that is out of order for B-frames.
_LACK_DISPLAY_TIMES = ("avi", "asf")
# An AVI file that was written to a pipe has this in place of its number of frames.
_UNKNOWN_AVI_LENGTH = 2**30
_SECONDS_OF_SLACK = 0.5
_USUAL_RATE = 25
# As in FFmpeg, a longer gap in a stream that may have been joined is a seam, not a pause.
_LONGEST_PAUSE_SECONDS = 10
_LEAST_STEP_SECONDS = 0.001


class Decoder:
    """Goes on past damage, as a player does. Once the frames are read, `problem` tells of the first."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._may_be_joined = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self._damage, self._count, self._end = "", 0, 0.0

    def timed_frames(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Yield each frame with its time, in seconds from the start of the file."""
        container, stream = self._container, self._stream
        usual_step, tick = 1 / float(stream.guessed_rate or _USUAL_RATE), float(stream.time_base or 0)
        uses_dts = container.format.name in _LACK_DISPLAY_TIMES
        offset = -(container.start_time or 0) / av.time_base
        previous, expected = None, 0.0
        for frame in self._frames():
            stamp = frame.dts if uses_dts else frame.best_effort_timestamp
            time = expected if stamp is None else stamp * tick + offset
            step = (frame.duration or 0) * tick or usual_step
            # The decoder's delay shows in the first decoding time, and a seam in a later time of any kind.
            if uses_dts if previous is None else self._is_seam(time - previous, step):
                offset, time = offset + expected - time, expected
            elif previous is not None and time <= previous:
                time = previous + _LEAST_STEP_SECONDS
            yield frame, time
            previous, expected = time, time + step

    def _is_seam(self, advance: float, step: float) -> bool:
        if self._may_be_joined:
            return not 0 < advance <= _LONGEST_PAUSE_SECONDS + step
        return advance < -max(_SECONDS_OF_SLACK, 2 * step)

    def _frames(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux():
                if (
                    stamp := packet.dts if packet.pts is None else packet.pts
                ) is not None and packet.time_base:
                    self._end = max(self._end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not self._stream:
                    continue
                # The packet at a seam is marked too, though nothing is wrong with it.
                if packet.is_corrupt and not self._may_be_joined:
                    self._note_damage("its data is incomplete")
                try:
                    frames = self._stream.decode(packet)
                except av.FFmpegError as error:
                    self._note_damage(error.strerror)
                    continue
                for frame in frames:
                    if frame.decode_error_flags:
                        self._note_damage("the decoder had to guess part of it")
                    self._count += 1
                    yield frame
        except av.FFmpegError as error:
            self._damage = self._damage or f"cannot be read past frame {self._count}: {error.strerror}"

    def _note_damage(self, cause: str | None) -> None:
        self._damage = self._damage or f"damaged near frame {self._count}: {cause}"

    def problem(self) -> str | None:
        if self._damage or not self._count:
            return self._damage or "holds no frames"
        duration = self._stated_duration()
        # The last frame need not say how long it lasts.
        if self._end + max(_SECONDS_OF_SLACK, 2 * self._end / self._count) < duration:
            return f"cut short after frame {self._count - 1}, at {self._end:.1f} of {duration:.1f} s"
        return None

    def _stated_duration(self) -> float:
        container, stream = self._container, self._stream
        if container.format.name == "avi" and stream.frames < _UNKNOWN_AVI_LENGTH:
            return stream.frames * float(stream.time_base or 0)
        is_stated = container.format.name.startswith(_STATE_THEIR_DURATION)
        return (container.duration or 0) / av.time_base if is_stated else 0
