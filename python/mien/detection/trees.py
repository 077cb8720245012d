"""The parts of a classic cascade: stages of small decision trees over rectangle features."""

from collections.abc import Sequence
from typing import NamedTuple


class Node(NamedTuple):
    """A child above 0 is a node of the same tree; a child c <= 0 is the tree's leaf -c."""

    left: int
    right: int
    feature: int
    test: Sequence[float]
    """For Haar, the threshold. For LBP, eight 32-bit words, with a bit set for each code that goes left."""

    @classmethod
    def of_stump(cls, feature: int, test: Sequence[float]) -> Node:
        """Return the only node of a tree, with leaf 0 on the left and leaf 1 on the right."""
        return cls(0, -1, feature, test)


class Tree(NamedTuple):
    nodes: list[Node]
    leaves: Sequence[float]


class Stage(NamedTuple):
    """A window passes if the leaves that it reaches add up to the threshold."""

    threshold: float
    trees: Sequence[Tree]
