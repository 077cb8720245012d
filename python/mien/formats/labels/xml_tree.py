"""XML as a tree that knows its line numbers."""

import re
from pathlib import Path
from typing import cast
from xml.etree import ElementTree

from mien._base import xml_reader
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import read_text

_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)")


class Element(ElementTree.Element):
    def __init__(self, tag: str, attributes: dict[str, str], line: int) -> None:
        super().__init__(tag, attributes)
        self.attributes, self.line = attributes, line

    def all(self, tag: str) -> list[Element]:
        return cast(list[Element], self.findall(tag))

    def get(self, key: str) -> str:  # type: ignore[override]
        """Return an attribute that must be there."""
        if not (value := self.attributes.get(key)):
            raise LabelError(f"<{self.tag}> has no {key}")
        return _decoded(value)

    def text_of(self, tag: str) -> str:
        """Return the text in the children with this tag, which is empty if there are none."""
        return _decoded("".join(child.text or "" for child in self.all(tag)).strip())


def _decoded(value: str) -> str:
    if "\N{REPLACEMENT CHARACTER}" in value:
        raise LabelError(f"{value!r:.100} is not UTF-8 text; save the file as UTF-8")
    return value


def parse_xml(path: Path) -> Element:
    # dlib declares ISO-8859-1 whatever it writes, copies the bytes of names, and escapes nothing.
    text = _BARE_AMPERSAND.sub("&amp;", read_text(path, errors="replace"))
    # dlib allows blank lines before the declaration. Moving them behind it keeps the line numbers.
    text = re.sub(r"\A(\s+)(<\?xml[^>]*>)", r"\2\1", text)
    try:
        return cast(Element, xml_reader.parse_xml(text, Element))
    except ValueError as error:
        raise LabelError(f"is not valid XML: {error}") from None
