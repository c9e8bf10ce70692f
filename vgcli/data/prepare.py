"""From a benchmark's name, or a file of one's own, to a store."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast, get_args

from vgcli.core.boxes import BoxFormat
from vgcli.core.errors import UsageError, VgError, unknown
from vgcli.core.reporting import log
from vgcli.data.annotations import Annotations
from vgcli.data.assembly import Assembly
from vgcli.data.box_checks import check_boxes, scale_shares
from vgcli.data.disk import sole_writer
from vgcli.data.image_ids import collection_of
from vgcli.data.manifest import Benchmark, load_manifest
from vgcli.data.namesakes import link_namesakes
from vgcli.data.photos import Album
from vgcli.data.readers import read_annotations
from vgcli.data.readers.request import Request
from vgcli.data.splitting import choose_splits, split_by_image
from vgcli.data.store import Store, store_path
from vgcli.data.store_writer import write_store


def prepare(
    dataset_or_file,
    *,
    name=None,
    source=None,
    images=None,
    box_format=None,
    force=False,
    partial=False,
    resized_images=False,
):
    benchmark = load_manifest().datasets.get(dataset_or_file)
    source = Path(source or dataset_or_file)
    path = store_path(name or (dataset_or_file if benchmark else source.stem))
    with ExitStack() as stack:
        stack.enter_context(sole_writer(path))
        if path.exists() and not force:
            raise VgError(f"{path} exists. Add --force to replace it.")
        request = Request(benchmark, benchmark and benchmark.images, (), box_format)
        annotations = read_annotations([source], request, stack)
        choose_splits(annotations, ())
        assembly = Assembly(annotations)
        assembly.find_photos(Album([Path(images or source.parent)], stack, {}), partial=partial)
        assembly.decode_photos()
        assembly.settle_frames(resized=resized_images)
        check_boxes(annotations)
        assembly.raise_problems()
        split_by_image(annotations, {})
        if annotations.own:
            link_namesakes(annotations)
        write_store(
            path,
            assembly.records(),
            lambda file: assembly.members[file].read(),
            benchmark=dataset_or_file if benchmark else None,
            own=annotations.own,
            complete=(),
            left_out=assembly.left_out,
        )
    return Store(path).summary()
