"""What a text was understood to say. The parser writes it, and the resolver looks for it."""

from dataclasses import dataclass
from typing import NamedTuple

SIZES = ("large", "small")


@dataclass(frozen=True)
class Thing:
    name: str
    """Its noun, with the words that describe it: "black dog"."""
    noun: str
    places: tuple[str, ...] = ()
    ordinal: int = 1
    """Counted from the first of its places."""
    is_worn: bool = False


class Link(NamedTuple):
    relation: str
    landmark: Thing


@dataclass(frozen=True)
class Reading:
    description: str
    """The text without the words that place something."""
    subject: Thing
    links: tuple[Link, ...]
    text: str = ""
    is_person: bool = False
    is_terse: bool = False
