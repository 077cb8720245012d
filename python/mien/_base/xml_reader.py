"""Parsing XML from files that cannot be trusted."""

from collections.abc import Buffer, Callable
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

type ElementFactory = Callable[[str, dict[str, str], int], Element]


def parse_xml(document: str | Buffer, make_element: ElementFactory | None = None) -> Element:
    """Return the root, or raise ValueError. ``make_element`` gets each element's tag, attributes and line."""

    def refuse_definitions(*_: object) -> None:
        raise ValueError("there may be no DOCTYPE definitions")

    # ElementTree's own parser expands entities and default attributes, with which a small file can fill memory.
    parser = expat.ParserCreate()
    builder = TreeBuilder(
        (lambda tag, attributes: make_element(tag, attributes, parser.CurrentLineNumber))
        if make_element
        else None
    )
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_definitions
    try:
        parser.Parse(document, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(str(error)) from None
    return builder.close()
