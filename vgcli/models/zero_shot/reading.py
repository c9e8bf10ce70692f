"""What a text was understood to say. The parser writes it, and the resolver looks for it."""

from dataclasses import dataclass
from typing import NamedTuple

SIZES = ("large", "small")
ANYONE, ANYTHING = "person", "object"


@dataclass(frozen=True)
class Thing:
    name: str
    """Its noun, with the words that describe it: "black dog"."""
    noun: str
    places: tuple[str, ...] = ()
    ordinal: int = 1
    """Counted from the first of its places."""
    is_worn: bool = False

    @property
    def which(self) -> str:
        places = ", ".join(self.places)
        return f"number {self.ordinal} from {places}" if self.ordinal > 1 and places else places


class Link(NamedTuple):
    relation: str
    landmark: Thing


@dataclass(frozen=True)
class Reading:
    text: str
    description: str
    """The text without the words that place something."""
    subject: Thing
    links: tuple[Link, ...]
    is_person: bool
    in_caption: bool
    is_cut: bool

    @property
    def prompts(self) -> list[str]:
        """What the detector is asked for."""
        things = [self.subject, *(link.landmark for link in self.links)]
        names = [prompt for thing in things for prompt in (thing.name, thing.noun)]
        return list(dict.fromkeys([self.text, self.description, *names, ANYONE, ANYTHING]))

    def lines(self) -> list[tuple[str, str]]:
        """For a person to read: labels, each with its words."""
        lines = [("looks for", self.subject.name), ("which one", self.subject.which)]
        for relation, thing in self.links:
            name = f"{thing.name} ({thing.which})" if thing.which else thing.name
            lines.append((relation.replace("_", " "), name))
        return [(label, words) for label, words in lines if words]
