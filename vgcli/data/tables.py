"""The one reader of people's tables: CSV, TSV, xlsx, JSON and JSON Lines."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from vgcli.core.errors import UsageError, VgError, some, unknown
from vgcli.core.reporting import log
from vgcli.data.signatures import impostor
from vgcli.data.sources import MAX_FILE_BYTES, Member

HEADER_SEARCH_ROWS = 50
MAX_LINE_LENGTH = 1_000_000
DELIMITERS = ",;\t|"
FRACTION = re.compile(r"-?(?:[\d.,]*\d([.,])(?:\d\d?|\d{4,})|(?:0|\d{3,})([.,])\d{3})")
"""A number whose last mark can't be one between thousands."""
SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson")
SPELLINGS = {
    "image": "image imagepath imagefile imagefilename imagename filename filepath file path img "
    "imgpath imgname photo picture imageid imgid",
    "text": "text expression referringexpression refexp phrase sentence sent sents query caption "
    "prompt description label class category name",
    "bbox": "bbox box boundingbox bndbox bboxes boxes",
    "xyxy": "xyxy bboxxyxy boxxyxy",
    "xywh": "xywh bboxxywh boxxywh",
    "cxcywh": "cxcywh bboxcxcywh boxcxcywh",
    "x1": "x1 xmin minx left x xtl bboxx bboxleft",
    "y1": "y1 ymin miny top y ytl bboxy bboxtop",
    "x2": "x2 xmax maxx right xbr",
    "y2": "y2 ymax maxy bottom ybr",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "w": "w boxw boxwidth bboxw bboxwidth",
    "h": "h boxh boxheight bboxh bboxheight",
    "width": "width",
    "height": "height",
    "image_width": "imagewidth imgwidth imagew imgw",
    "image_height": "imageheight imgheight imageh imgh",
    "split": "split subset set partition",
    "type": "type types",
    "phrase_id": "phraseid",
}
"""Each canonical column's usual names without case, spaces or punctuation, the likeliest first."""


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    cells: dict[str, Any]
    """Text is stripped, and a blank cell is "". JSON and xlsx also give numbers and lists."""
    problem: str | None = None
    decimal: str | None = None
    """The table's decimal mark, where its first rows show it."""


def read_rows(
    path: Path, required: Sequence[str], columns: Mapping[str, str] | None = None
) -> Iterator[Row]:
    """The rows that are not blank. `columns` maps canonical names to the table's own."""
    return table_rows(Member.of(path), required, columns or {})


def table_rows(file: Member, required: Sequence[str], columns: Mapping[str, str]) -> Iterator[Row]:
    header = Header(tuple(required), tuple(columns.items()))
    start = file.read(4096)
    if kind := impostor(start):
        raise VgError(f"{file.where} is {kind}, not a table.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise VgError(f"{file.where} is an old or locked Excel file. Save it as .xlsx or CSV.")
    if start.startswith(b"PK\x03\x04"):
        return _workbook_rows(file, header)
    if is_json(file):
        return object_rows(json_objects(file), required, columns)
    return _delimited_rows(file, header)


def parse_columns(option: str) -> dict[str, str]:
    """`image=Photo,text=Item` as a mapping."""
    columns = {}
    for pair in filter(str.strip, re.split(r",(?=[^,=]*=|\s*$)", option)):
        key, _, title = map(str.strip, pair.partition("="))
        if not title:
            raise UsageError(f"--columns takes pairs such as image=Photo,text=Item, not '{pair}'.")
        names = [name for name, usual in SPELLINGS.items() if _folded(key) in usual.split()]
        if not names:
            raise unknown("key of --columns", key, SPELLINGS)
        columns[names[0]] = title
    return columns


@dataclass(frozen=True)
class Header:
    """The columns that a table must have, and those that the user has named."""

    required: tuple[str, ...]
    chosen: tuple[tuple[str, str], ...]

    def names(self, titles: Sequence[Any]) -> tuple[str, ...]:
        return _canonical(tuple(str(_clean(title)) for title in titles), self.chosen)

    def missing(self, titles: Sequence[Any]) -> list[str]:
        names, folded = self.names(titles), [_folded(str(title)) for title in titles]
        absent = [name for name, title in self.chosen if _folded(title) not in folded]
        return absent or [name for name in self.required if name not in names]

    def mention_choices(self, titles: Sequence[Any], where: str) -> None:
        """Say which column was taken where several could have been."""
        names = self.names(titles)
        for name in (name for name in self.required if name not in dict(self.chosen)):
            usual = SPELLINGS.get(name, "").split()
            rivals = [other for other in names if other != name and _folded(other) in usual]
            if name in names and rivals:
                taken = str(titles[names.index(name)]).strip()
                log.info(f"{where}: taking the {name} from '{taken}', not from {some(rivals)}.")

    def not_found(self, where: str, lines: Iterable[Sequence[Any]]) -> VgError:
        """The error for the line that comes closest to being the header."""
        filled = [[str(cell) for cell in map(_clean, line) if cell != ""] for line in lines]
        if not any(filled):
            return VgError(f"{where} is empty.")
        titles = min(filled, key=lambda line: (len(self.missing(line)), -len(line)))
        missing, chosen = self.missing(titles), dict(self.chosen)
        if missing[0] in chosen:
            return unknown(f"column of {where}", chosen[missing[0]], titles)
        return UsageError(
            f"{where} has no column for {' or '.join(missing)}. "
            f"Its columns seem to be: {some([title[:40] for title in titles], 12)}. Name them in "
            f"a header, or with --columns {','.join(f'{name}=NAME' for name in missing)}"
        )


def is_json(file: Member) -> bool:
    start = file.read(4096).removeprefix(b"\xef\xbb\xbf")
    named = file.suffix in (".json", ".jsonl", ".ndjson")
    return named or bool(re.match(rb'\s*(\{\s*"|\[\s*[{\]])', start))


def is_json_lines(file: Member) -> bool:
    """Whether a line among the first is an object of its own, with another line after it."""
    with file.open() as stream:
        starts = [stream.readline(MAX_LINE_LENGTH) for _ in range(HEADER_SEARCH_ROWS)]
    lines = [line.removeprefix(b"\xef\xbb\xbf").strip() for line in starts if line.strip()]
    if not lines or lines[0].startswith(b"[") or lines[0] == b"{":
        return False
    whole = lines[0].startswith(b"{") and lines[0].endswith(b"}")
    return file.suffix in (".jsonl", ".ndjson") or (whole and len(lines) > 1)


def json_objects(file: Member) -> Iterator[tuple[str, Any]]:
    """Each row's place and value. The value of a line that is not JSON is its error."""
    if not is_json_lines(file):
        yield from document_objects(file.json(), file.where)
        return
    for number, line in enumerate(_text_lines(file), 1):
        if line.strip():
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                value = VgError(f"not valid JSON ({getattr(error, 'msg', 'too deep or too long')})")
            yield f"{file.where}, line {number}", value


def document_objects(document: Any, where: str) -> Iterator[tuple[str, Any]]:
    """The rows of a list, of an object that wraps one list, or of a lone row."""
    if isinstance(document, dict):
        lists = [v for v in document.values() if v and isinstance(v, list) and type(v[0]) is dict]
        document = lists[0] if len(lists) == 1 else [document]
    if not isinstance(document, list):
        raise VgError(f"{where} should hold a list of rows.")
    return ((f"{where}, item {number}", value) for number, value in enumerate(document, 1))


def object_rows(
    objects: Iterable[tuple[str, Any]], required: Sequence[str], columns: Mapping[str, str]
) -> Iterator[Row]:
    header, remaining = Header(tuple(required), tuple(columns.items())), iter(objects)
    first = list(islice(remaining, HEADER_SEARCH_ROWS))
    keys = [list(value) for _, value in first if isinstance(value, dict) and value]
    if keys:
        file = first[0][0].rpartition(", ")[0]
        if all(map(header.missing, keys)):
            raise header.not_found(file, keys)
        header.mention_choices(keys[0], file)
    for where, value in chain(first, remaining):
        if not isinstance(value, dict):
            yield Row(where, {}, str(value) if isinstance(value, VgError) else "not a JSON object")
        elif row := _row(where, _canonical(tuple(value), header.chosen), value.values()):
            yield row


def _delimited_rows(file: Member, header: Header) -> Iterator[Row]:
    """The delimiter is the one under which some line is the header."""
    lines = _text_lines(file)
    first = list(islice(lines, HEADER_SEARCH_ROWS))
    candidates = [
        (number, delimiter, titles)
        for number, line in enumerate(first)
        for delimiter in DELIMITERS
        for titles in csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
    ]
    fitting = [candidate for candidate in candidates if not header.missing(candidate[2])]
    if not fitting:
        raise header.not_found(file.where, [titles for _, _, titles in candidates])
    number, delimiter, titles = min(fitting, key=lambda found: (found[0], -len(found[2])))
    body = csv.reader(chain(first[number + 1 :], lines), delimiter=delimiter, skipinitialspace=True)
    names, line = _column_names(header, titles, file.where), number + 2
    decimal = _decimal_mark([cells for _, d, cells in candidates if d == delimiter], delimiter)
    try:
        for cells in body:
            where, line = f"{file.where}, line {line}", number + 2 + body.line_num
            if any(_swallows_rows(cell, delimiter, len(names)) for cell in cells):
                yield Row(where, {}, "a quotation mark opens here and takes in the next rows")
            elif any(cell.strip() for cell in cells[len(names) :]):
                advice = f'Put a cell that holds "{delimiter}" in double quotes'
                yield Row(where, {}, f"{len(cells)} cells under {len(names)} columns. {advice}")
            elif cells != titles:  # Files that were joined end to end repeat the header.
                yield from filter(None, [_row(where, names, cells, decimal)])
    except csv.Error as error:
        advice = "Look for a quotation mark that is never closed."
        raise VgError(f"{file.where}, line {line}: {error}. {advice}") from error


def _decimal_mark(lines: Iterable[Sequence[str]], delimiter: str) -> str | None:
    """Spreadsheets separate with semicolons where the comma is taken."""
    found = (FRACTION.fullmatch(cell.strip()) for cells in lines for cell in cells)
    marks = {match[1] or match[2] for match in found if match} or {
        "," if delimiter == ";" else None
    }
    return marks.pop() if len(marks) == 1 else None


def _swallows_rows(cell: str, delimiter: str, columns: int) -> bool:
    return "\n" in cell and cell.count(delimiter) >= max(1, columns - 1)


def _workbook_rows(file: Member, header: Header) -> Iterator[Row]:
    """The first sheet that has the header."""
    sheets = _read_sheets(file)
    fitting = [
        (title, lines, start)
        for title, lines in sheets.items()
        for start in islice(_header_lines(lines, header), 1)
    ]
    if not fitting:
        tops = (line for lines in sheets.values() for line in lines[:HEADER_SEARCH_ROWS])
        raise header.not_found(file.where, tops)
    (title, lines, start), *others = fitting
    if others:
        unread = some([other[0] for other in others])
        log.warning(f"Reading only the sheet '{title}' of {file.where}, and not: {unread}.")
    names = _column_names(header, lines[start], file.where)
    for number, cells in enumerate(lines[start + 1 :], start + 2):
        yield from filter(None, [_row(f"{file.where}, row {number}", names, cells)])


def _header_lines(lines: Sequence[Sequence[Any]], header: Header) -> Iterator[int]:
    return (i for i, line in enumerate(lines[:HEADER_SEARCH_ROWS]) if not header.missing(line))


def _read_sheets(file: Member) -> dict[str, list[Sequence[Any]]]:
    from openpyxl import load_workbook

    content = io.BytesIO(file.read())
    try:
        with zipfile.ZipFile(content) as parts:
            if sum(part.file_size for part in parts.infolist()) > MAX_FILE_BYTES // 4:
                raise ValueError("it unpacks to more than 1 GB")
        sheets = {}
        for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
            # Some programs state a wrong extent, which would cut rows off.
            sheet.reset_dimensions()
            sheets[sheet.title] = list(sheet.iter_rows(values_only=True))
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise VgError(f"Cannot read {file.where} as an .xlsx workbook: {error}.") from error
    return sheets


def _text_lines(file: Member) -> Iterator[str]:
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                limit = f"{MAX_LINE_LENGTH:,} characters"
                raise VgError(f"{file.where}, line {number}: longer than the limit of {limit}.")
            yield line


def _column_names(header: Header, titles: Sequence[Any], where: str) -> tuple[str, ...]:
    names = header.names(titles)
    if twice := [name for name in SPELLINGS if names.count(name) > 1]:
        raise VgError(f"{where} has two columns called '{twice[0]}'. Rename one.")
    header.mention_choices(titles, where)
    return names


def _row(
    where: str, names: Sequence[str], values: Iterable[Any], decimal: str | None = None
) -> Row | None:
    cells = dict.fromkeys(names, "") | dict(zip(names, map(_clean, values), strict=False))
    return (
        Row(where, cells, decimal=decimal) if any(cell != "" for cell in cells.values()) else None
    )


def _clean(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else "" if cell is None else cell


def _folded(title: str) -> str:
    return re.sub(r"\((px|pixels?)\)|[\W_]", "", title.casefold())


@lru_cache(256)
def _canonical(titles: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    """Each title's canonical name, or else the title in lower case."""
    folded = [_folded(title) for title in titles]
    picked = {_folded(title): name for name, title in chosen}
    for name, usual in SPELLINGS.items():
        present = (key for key in usual.split() if key in folded and key not in picked)
        if name not in picked.values() and (key := next(present, None)):
            picked[key] = name
    # A column that --columns has passed over must not stand in for the chosen one.
    plain = [title.strip().lower() for title in titles]
    return tuple(
        picked.get(key, f"other {title}" if title in picked.values() else title)
        for key, title in zip(folded, plain, strict=True)
    )
