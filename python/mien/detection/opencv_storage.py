"""OpenCV's storage files, in XML, YAML or JSON, as one kind of tree.

OpenCV has parsers of its own, which accept text that the standards forbid. Published cascades rely on that, so such
text is tidied before a standard parser sees it. Line numbers are kept.
"""

import re
from collections.abc import Buffer
from xml.etree.ElementTree import Element, SubElement

lazy import yaml

from mien._base.model_formats import as_text
from mien._base.xml_reader import parse_xml
from mien.errors import ModelError

ROOT_TAG = "opencv_storage"
# This stands in for OpenCV's infinity, because the engine takes only finite thresholds.
_LARGEST_FLOAT = "3.4e38"
# A cascade in the old layout is nested about ten deep. YAML's parser gets slow on deep nesting.
_MOST_DEPTH = 32
# OpenCV reads nothing of the XML declaration, and lets comments hold dashes or stay open.
_XML_SKIPPED = re.compile(r"<(?:!--.*?(?:-->|\Z)|\?xml[^<>]*>)", re.DOTALL)
# Its JSON may have the comments of C++. Strings are matched too, so that a comment is not seen inside one.
_JSON_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
# OpenCV writes its own form of the YAML directive, and allows any bytes in comments and names.
_YAML_SKIPPED = re.compile(r"\A\s*%YAML[^\n]*|[^\t\n\r -~]")


def parse_storage(data: Buffer) -> Element:
    """Return the root. As in OpenCV's XML, a sequence's items have the tag ``_``."""
    # OpenCV takes a zero byte for the end of the file.
    text = as_text(data).partition("\0")[0].replace(".Inf", _LARGEST_FLOAT)
    is_xml = text.lstrip().startswith("<")
    try:
        return _parse_xml(text) if is_xml else _parse_yaml(text)
    except ValueError as error:
        raise ModelError(f"truncated or malformed {'XML' if is_xml else 'YAML or JSON'}: {error}") from None


def _blank(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _parse_xml(text: str) -> Element:
    # Only the first root counts. No text that a cascade needs has an entity, so all of them are left as they are.
    first_root, end_tag, _ = _XML_SKIPPED.sub(_blank, text).partition(f"</{ROOT_TAG}>")
    return parse_xml(first_root.replace("&", "&amp;") + end_tag)


def _parse_yaml(text: str) -> Element:
    """Read JSON too, which is YAML once it has no comments."""
    if text.lstrip().startswith("{"):
        text = _JSON_STRING_OR_COMMENT.sub(lambda match: match[1] or _blank(match), text).replace("\t", " ")
    # Building from the parser's events leaves aliases unexpanded, and constructs no object that a tag may ask for.
    events = yaml.parse(_YAML_SKIPPED.sub(" ", text), getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def read(element: Element, event: yaml.Event, depth: int) -> None:
        if depth > _MOST_DEPTH or isinstance(event, yaml.AliasEvent):
            raise ValueError("it has an alias, or is nested too deeply")
        if isinstance(event, yaml.ScalarEvent):
            element.text = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            while not isinstance(item := next(events), yaml.SequenceEndEvent):
                read(SubElement(element, "_"), item, depth + 1)
        else:
            while isinstance(key := next(events), yaml.ScalarEvent):
                read(SubElement(element, key.value), next(events), depth + 1)
            if not isinstance(key, yaml.MappingEndEvent):
                raise ValueError("a key is not plain text")

    root = Element(ROOT_TAG)
    try:
        if first := next((event for event in events if isinstance(event, yaml.NodeEvent)), None):
            read(root, first, 0)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<unicode string>", ', "at ").split())) from None
    return root
