"""The resolver's data: its vocabulary and its weights."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from vgcli.core.errors import check_format
from vgcli.core.yaml_files import read_yaml, validated

FORMAT = 1
RULES = Path(__file__).with_name("rules.yaml")

Entries = Annotated[frozenset[str], BeforeValidator(lambda line: line.split(", "))]


class Vocabulary(BaseModel):
    """`rules.yaml` explains each field."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    places: dict[str, Entries]
    stress: Entries
    ordinals: dict[int, Entries]
    relations: dict[str, Entries]
    frame: Entries
    articles: Entries
    owners: Entries
    pronouns: Entries
    fillers: Entries
    verbs: Entries
    not_verbs: Entries
    portions: Entries
    colours: Entries
    people: Entries
    garments: Entries
    limbs: Entries
    poses: Entries
    spellings: Entries
    lookalikes: Entries
    shorthand: dict[str, str]


class Presence(BaseModel):
    """The logistic curve from a detector's logit to the chance that the thing is there."""

    slope: float
    midpoint: float


class Rules(BaseModel):
    format: int
    vocabulary: Vocabulary
    weights: dict[str, dict[str, float]]
    """By family of rules, and then by cue."""
    presence: Presence


def read_rules(path: Path = RULES) -> Rules:
    content = read_yaml(path)
    check_format(path, content["format"], FORMAT)
    return validated(Rules, content, str(path))
