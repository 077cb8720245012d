"""From the name of an image in a label file to its path, though the labels came from another computer."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from mien.formats.labels.problems import LabelError
from mien.imaging.images import IMAGE_SUFFIXES


class ImageFinder:
    def __init__(self, *folders: Path) -> None:
        self.folders = list(folders)
        self._windows_paths: dict[str, PureWindowsPath] = {}

    def find(self, name: str) -> Path:
        """Return the path that ``name`` stands for, in the first folder that has it. It may not exist."""
        if not name:
            raise LabelError("no image is named")
        for spelling in self._spellings(name):
            for folder in self.folders:
                if (path := folder / spelling).exists():
                    return path
        return self.folders[0] / self._without_windows_habits(name)

    def _spellings(self, name: str) -> Iterator[str]:
        yield name
        portable = self._without_windows_habits(name)
        # macOS stores an accent apart from its letter, and other systems do not.
        yield from (unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))

    def _without_windows_habits(self, name: str) -> str:
        windows = PureWindowsPath(name)
        if not windows.drive:
            return name.replace("\\", "/")
        # tpsUtil can write full paths, which mean nothing here. The image is then sought beside its labels.
        if self._windows_paths.setdefault(windows.name, windows) != windows:
            raise LabelError(f"{name!r} is not there, and its file name alone is ambiguous")
        return windows.name


class ImagesByStem:
    """Finds images whose suffix the labels do not give, listing each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def candidates(self, folder: Path, stem: str) -> list[Path]:
        if folder not in self._folders:
            images = self._folders[folder] = defaultdict(list)
            for path in folder.iterdir() if folder.is_dir() else ():
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    images[path.stem].append(path)
        return self._folders[folder].get(stem, [])

    def only(self, folder: Path, stem: str) -> Path:
        if not (found := self.candidates(folder, stem)):
            raise LabelError(f"no image named {stem!r:.100} is in {folder}")
        if len(found) > 1:
            raise LabelError(f"several images have this name: {', '.join(sorted(p.name for p in found))}")
        return found[0]
