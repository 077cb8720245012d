"""From the name of an image in a label file to its path, though the labels came from another computer."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from mien.formats.labels.problems import LabelError
from mien.imaging.images import IMAGE_SUFFIXES


class ImageFinder:
    def __init__(self, *folders: Path) -> None:
        self.folders = list(folders)
        self._windows_paths: dict[str, PureWindowsPath] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str, folders: Sequence[Path] = ()) -> Path:
        """Return the path that ``name`` stands for, in the first folder that has it. It may not exist.

        If no folder has it, the name may lack its suffix or be in another case.
        """
        if not name:
            raise LabelError("no image is named")
        folders = folders or self.folders
        for spelling in self._spellings(name):
            for folder in folders:
                if (path := folder / spelling).is_file():
                    return path
        paths = [folder / self._without_windows_habits(name) for folder in folders]
        for path in paths:
            if found := self._listing(path.parent).get(_folded(path.name)):
                return _only(found)
        return paths[0]

    def for_label_file(self, file: Path, folders: Sequence[Path], stated_name: str = "") -> Path:
        """Return the image of a label file that holds one image's labels: that of its stem, or the one it names."""
        # The stem comes first, because a stated name goes stale when the two files are renamed together.
        listed = (self._listing(folder).get(_folded(file.stem), []) for folder in folders)
        found = next(filter(None, listed), [])
        found = [path for path in found if path.stem == file.stem] or found
        if len(found) != 1 and stated_name:
            return self.find(stated_name, folders)
        if not found:
            raise LabelError(f"no image named {file.stem!r:.100} is in {folders[0]}")
        return _only(found)

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """Return a folder's images by their folded names, with and without the suffix."""
        if folder not in self._listings:
            images = self._listings[folder] = defaultdict(list)
            for path in folder.iterdir() if folder.is_dir() else ():
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    images[_folded(path.stem)].append(path)
                    images[_folded(path.name)].append(path)
        return self._listings[folder]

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


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _only(found: list[Path]) -> Path:
    if len(found) > 1:
        raise LabelError(f"several images have this name: {', '.join(sorted(path.name for path in found))}")
    return found[0]
