"""XML as a tree that knows its line numbers."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import read_text

_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)")


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    def all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def get(self, key: str) -> str:
        if not (value := self.attributes.get(key)):
            raise LabelError(f"<{self.tag}> has no {key}")
        return _decoded(value)

    def text_of(self, tag: str) -> str:
        """Return the text in the children with this tag, which is empty if there are none."""
        return _decoded("".join(piece for child in self.all(tag) for piece in child.text).strip())


def _decoded(value: str) -> str:
    if "\N{REPLACEMENT CHARACTER}" in value:
        raise LabelError(f"{value!r:.100} is not UTF-8 text; save the file as UTF-8")
    return value


def parse_xml(path: Path) -> Element:
    # dlib declares ISO-8859-1 whatever it writes, copies the bytes of names, and escapes nothing.
    text = _BARE_AMPERSAND.sub("&amp;", read_text(path, errors="replace"))
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_definitions(*_: object) -> None:
        raise LabelError("label files have no DOCTYPE definitions")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda piece: open_elements[-1].text.append(piece)
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_definitions
    try:
        # Blank lines before the declaration are fine by dlib. They move behind it to keep the line numbers.
        parser.Parse(re.sub(r"\A(\s+)(<\?xml[^>]*>)", r"\2\1", text), True)
    except expat.ExpatError as error:
        raise LabelError(f"is not valid XML: {error}") from None
    return open_elements[0].children[0]
