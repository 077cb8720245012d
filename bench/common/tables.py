"""Printing Markdown tables, and choosing which."""

import sys

from mien import _engine


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_sections(sections):
    """Run those that the command line names, or all."""
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"unknown section {unknown.pop()}; choose from {', '.join(sections)}")
    default_target = _engine.simd_target()
    for name in sys.argv[1:] or sections:
        sections[name]()
        _engine.set_simd_target(default_target)
