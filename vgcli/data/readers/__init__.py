"""A reader per annotation format. Each returns `Annotations`, and nothing later knows a format."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from vgcli.data.annotations import Annotations
from vgcli.data.readers import entities, rows
from vgcli.data.readers.request import Request
from vgcli.data.sources import list_files
from vgcli.data.tables import table_rows


def read_annotations(sources: Sequence[Path], request: Request, stack: ExitStack) -> Annotations:
    files = [file for source in sources for file in list_files(source, stack)]
    if found := entities.read(files, request):
        return found
    annotations = Annotations(request.collection, own=not request.benchmark)
    rows.add_rows(table_rows(files[0], rows.REQUIRED, request.columns), annotations, request)
    return annotations
