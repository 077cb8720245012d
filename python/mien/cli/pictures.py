"""The drawings and crops that ``mien detect`` saves."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

lazy from PIL import Image

from mien.cli.gallery import Gallery, Source, numbered_paths, read_mark
from mien.finding.results import Faces, TrackedFaces
from mien.imaging.images import Pixels, as_pixels
lazy from mien.faces.alignment import align_faces
lazy from mien.imaging.drawing import draw
lazy from mien.video.reading import Frame
lazy from mien.video.writing import writing_video

# The --overwrite of this command is for its results file, and must not cost the pictures of other photos.
GALLERY = Gallery()
_COMMAND = "detect"

type Names = dict[str, Any]
"""The ``drawing`` and the ``crops`` of a JSON line."""


def source_at(real_path: Path) -> Source:
    return Source(_COMMAND, (real_path,), real_path)


@dataclass(frozen=True)
class Pictures:
    """Where to save what. A drawing is STEM.jpg or STEM.mp4, and crops are STEM_1.png and so on: none clash."""

    draw: Path | None
    crop: Path | None
    crop_size: int

    def __bool__(self) -> bool:
        return bool(self.draw or self.crop)

    def first_files(self) -> list[tuple[Path, str]]:
        kinds = ((self.draw, ".jpg"), (self.draw, ".mp4"), (self.crop, "_1.png"))
        return [(folder, ending) for folder, ending in kinds if folder]

    def is_output(self, real_path: Path) -> bool:
        """Whether a run with these folders made this file, or the one that it links to."""
        path = real_path.resolve() if real_path.is_symlink() else real_path
        folder = {".jpg": self.draw, ".mp4": self.draw, ".png": self.crop}.get(path.suffix)
        return path.parent == folder and read_mark(path).startswith(f"mien {_COMMAND} ")

    def are_all_there(self, real_path: Path, names: Names) -> bool:
        """Whether the pictures that an input was given are still in their folders."""
        paths = [self.draw / names["drawing"]] if self.draw else []
        paths += [self.crop / name for name in names["crops"]] if self.crop else []
        return all(read_mark(path).startswith(source_at(real_path).place) for path in paths)

    def save(self, faces: Faces, has_boxes: bool, stem: str, source: Source, names: Names) -> None:
        """Save the pictures of a photo. ``names`` is filled on the way, so it is right also after an error."""
        # The finder may have decoded less. Giving it these pixels would make results depend on --draw.
        pixels = cache(lambda: as_pixels(source.paths[0]))
        if self.draw:
            picture = draw(pixels(), faces.boxes if has_boxes else None, faces.points)
            names["drawing"] = GALLERY.save(picture, self.draw, stem, ".jpg", source)
            # Another run may have taken the stem since it was chosen.
            stem = names["drawing"].removesuffix(".jpg")
        if self.crop:
            crops = list(align_faces(pixels(), faces, self.crop_size)) if len(faces) else []
            names["crops"] = _save_crops(crops, self.crop, stem, source)

    @contextmanager
    def video(
        self, has_boxes: bool, stem: str, source: Source | None
    ) -> Iterator[Callable[[Frame, TrackedFaces], Names]]:
        """Yield a function that draws a frame. A video without frames leaves no drawing."""
        if not (self.draw and source):
            yield lambda *_: {}
            return
        drawing = GALLERY.saving(self.draw, stem, ".mp4", source)
        with ExitStack() as stack:
            file = cache(lambda: stack.enter_context(drawing))
            writer = cache(lambda: stack.enter_context(writing_video(file(), source.mark)))

            def save(frame: Frame, faces: TrackedFaces) -> Names:
                picture = draw(frame.pixels, faces if has_boxes else None, faces.points)
                writer()(frame._replace(pixels=as_pixels(picture)))
                return {"drawing": Path(file().name).name}

            yield save


def _save_crops(crops: list[Pixels], folder: Path, stem: str, source: Source) -> list[str]:
    names = []
    endings = (f"_{number}.png" for number in count(1))
    for crop in crops:
        names.append(GALLERY.save(Image.fromarray(crop), folder, stem, next(endings), source))
        stem = names[0].removesuffix("_1.png")
    # An earlier run may have found more faces.
    while existing := list(takewhile(Path.exists, numbered_paths(folder, stem, next(endings)))):
        for stale in filter(source.made, existing):
            stale.unlink(missing_ok=True)
    return names
