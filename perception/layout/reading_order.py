"""Sorts elements into reading order and numbers them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from perception.geometry import is_on_same_line
from perception.screen import Box, Element

MAX_ELEMENT_COUNT = 1000


class HasBox(Protocol):
    @property
    def box(self) -> Box: ...


def sort_in_reading_order[T: HasBox](items: Iterable[T]) -> list[T]:
    """Return at most MAX_ELEMENT_COUNT of `items`, row by row and from left to right."""
    rows: list[list[T]] = []
    for item in sorted(items, key=lambda item: item.box.center[1])[:MAX_ELEMENT_COUNT]:
        if rows and is_on_same_line(rows[-1][0].box, item.box):
            rows[-1].append(item)
        else:
            rows.append([item])
    return [item for row in rows for item in sorted(row, key=lambda item: item.box.left)]


def number_elements(elements: Iterable[Element]) -> tuple[Element, ...]:
    """Return `elements` in reading order, numbered from 1."""
    return tuple(replace(element, number=number) for number, element in enumerate(sort_in_reading_order(elements), 1))
