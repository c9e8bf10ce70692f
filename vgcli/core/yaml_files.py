"""YAML that people write: read as plain data, and checked against a pydantic model."""

import reprlib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from vgcli.core.errors import UsageError, VgError, some

Model = TypeVar("Model", bound=BaseModel)

MAX_BYTES = 250_000
MAX_DEPTH = 32
MAX_VALUES = 20_000
"""With every alias counted as what it stands for."""


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _load(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise VgError(f"Cannot read {path}: {error.strerror}.") from error


def parse_yaml(text: str, where: str) -> Any:
    return _load(text, where)


def validated(model: type[Model], data: Any, where: str) -> Model:
    """The model's instance, or one error that names every wrong key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = list(dict.fromkeys(_explain(model, fault) for fault in error.errors()))
        more = [f"And {len(faults) - 10} more."] if len(faults) > 10 else []
        separator = "\n  " if len(faults) > 1 else " "
        raise UsageError(separator.join([f"{where}:", *faults[:10], *more])) from error


class _Loader(yaml.SafeLoader):
    """Refuses what PyYAML would take for ever to read, or would silently drop."""

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        # Indentation that was copied from a web page.
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")
        self._depth = self._values = 0
        self._sizes: dict[yaml.Node | None, int] = {}

    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        # The scanner runs ahead of the composer, and slows down with every open bracket.
        self._check_depth(self.flow_level, self.get_mark())
        super().fetch_flow_collection_start(TokenClass)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        mark, before = self.peek_event().start_mark, self._values
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        self._check_depth(self._depth, mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias inside its own anchor has no size yet, and no end.
        self._values += self._sizes.get(node, MAX_VALUES + 1) if is_alias else 1
        if self._values > MAX_VALUES:
            raise _refusal(f"it holds more than {MAX_VALUES:,} values", mark)
        self._sizes[node] = self._values - before
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"the key '{key.value}' appears twice", key.start_mark)
                seen.add(key.value)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError, IndexError) as error:
            raise _refusal(f"cannot read this value ({error})", node.start_mark) from error

    def _check_depth(self, depth: int, mark: Any) -> None:
        if depth > MAX_DEPTH:
            raise _refusal(f"it is nested more than {MAX_DEPTH} levels deep", mark)


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _load(content: str | bytes, where: str) -> Any:
    if len(content) > MAX_BYTES:
        raise VgError(f"{where} is larger than the limit of {MAX_BYTES // 1000} kB for YAML.")
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or ""
        advice = " Indent with spaces, not tabs." if "'\\t'" in problem else ""
        if "escape" in problem:
            advice = " Put a path with backslashes in single quotes."
        raise VgError(f"{where}{line}: {problem}.{advice}") from error
    except yaml.YAMLError as error:
        raise VgError(f"{where} is not plain text. Save it as UTF-8.") from error


def _explain(model: type[BaseModel], fault: Any) -> str:
    path = tuple(map(str, fault["loc"]))
    key = ".".join(path)
    if fault["type"] == "extra_forbidden":
        return f"Unknown key '{key}'. {_advice(model, path)}".strip()
    if fault["type"] == "missing":
        return f"The key '{key}' is missing."
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"]).rstrip(".")
        return f"{key}: {message}." if key else f"{message}."
    message = fault["msg"]
    if fault["type"] in ("model_type", "dict_type", "model_attributes_type"):
        message = "Input should be lines of `key: value`"
    subject = key or "The content"
    rule = (
        subject + message.removeprefix("Input")
        if message[:5] == "Input"
        else f"{subject}: {message}"
    )
    return (
        f"{rule}, but it is {'empty' if fault['input'] is None else reprlib.repr(fault['input'])}."
    )


def _advice(model: type[BaseModel], path: tuple[str, ...]) -> str:
    """The likely key: the same one in another section, a similar one here, or one elsewhere."""
    known = list(dict.fromkeys(_keys(model, path)))
    beside = [key for key in known if key[:-1] == path[:-1]]
    typed = path[-1].casefold().replace("-", "_")
    for candidates, cutoff in ((beside, 0.8), (known, 0.8), (beside, 0.6), (known, 0.6)):
        by_name = {key[-1]: key for key in reversed(candidates) if key != path}
        if close := get_close_matches(typed.rpartition(".")[2], by_name, n=1, cutoff=cutoff):
            return f"Did you mean '{'.'.join(by_name[close[0]])}'?"
    return f"Choose from: {some([key[-1] for key in beside], 20)}." if beside else ""


def _keys(kind: Any, path: tuple[str, ...], at: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key under a type. Names and indices that the user chooses are taken from `path`."""
    on_path = at == path[: len(at)] and len(at) < len(path)
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (key := (*at, field.alias or name))
            if len(key) < MAX_DEPTH:
                yield from _keys(field.annotation, path, key)
    elif get_origin(kind) in (dict, list, tuple):
        for argument in get_args(kind) if on_path else ():
            yield from _keys(argument, path, path[: len(at) + 1])
    else:
        for member in get_args(kind):
            yield from _keys(member, path, at)
            # pydantic puts a union's tag into the path.
            if on_path and len(get_args(kind)) > 1 and _has_tag(member, path[len(at)]):
                yield from _keys(member, path, path[: len(at) + 1])


def _has_tag(kind: Any, tag: str) -> bool:
    fields = getattr(kind, "model_fields", {}).values()
    return any(tag in get_args(field.annotation) for field in fields)
