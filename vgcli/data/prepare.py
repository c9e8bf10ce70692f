"""From a benchmark's name, or a file of one's own, to a store."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from vgcli.core.boxes import BoxFormat
from vgcli.core.errors import UsageError, VgError, some, unknown
from vgcli.data.annotations import Annotations
from vgcli.data.assembly import Assembly
from vgcli.data.disk import sole_writer
from vgcli.data.image_ids import collection_of
from vgcli.data.manifest import load_manifest
from vgcli.data.namesakes import link_namesakes
from vgcli.data.official import official_counts, official_splits
from vgcli.data.photos import Album
from vgcli.data.readers import read_annotations
from vgcli.data.readers.request import Request
from vgcli.data.sources import is_archive
from vgcli.data.splitting import check_splits, choose_splits, split_by_image
from vgcli.data.store import Store, store_path
from vgcli.data.store_writer import write_store
from vgcli.data.supply import Supply

NAME = re.compile(r"\w[\w.+-]{0,99}")


@dataclass(frozen=True)
class Options:
    """The options of `vgcli prepare`."""

    name: str | None = None
    source: Path | str | None = None
    images: Path | str | None = None
    splits: Sequence[str] = ()
    box_format: BoxFormat | None = None
    relative_boxes: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    partial: bool = False
    resized_images: bool = False
    manifest: Path | None = None
    accept_terms: bool | Callable[[], bool] = False
    """A function is asked once the terms have been shown."""
    dry_run: bool = False
    force: bool = False


def prepare(dataset_or_file: str | Path, **options: Any) -> dict[str, Any]:
    """Write the store and describe it. The keywords are the fields of `Options`."""
    job = _Job(str(dataset_or_file), Options(**options))
    with ExitStack() as stack:
        return job.rehearse(stack) if job.options.dry_run else job.run(stack)


class _Job:
    def __init__(self, subject: str, options: Options) -> None:
        self.subject, self.options = subject, options
        self.source = _existing(options.source, "--source")
        self.images = _existing(options.images, "--images")
        if options.box_format not in (None, *get_args(BoxFormat)):
            raise unknown("box format", str(options.box_format), get_args(BoxFormat))
        manifest = load_manifest(options.manifest)
        self.benchmark, self.supply = manifest.datasets.get(subject), None
        if self.benchmark:
            check_splits(options.splits, list(self.benchmark.splits))
            collection = manifest.images[self.benchmark.images]
            self.supply = Supply(
                self.benchmark, collection, options.splits, self._command(), self._accepts
            )
        elif self.source:
            raise unknown("benchmark", subject, manifest.datasets, _OWN_DATA)
        elif Path(subject).suffix or "/" in subject or Path(subject or "?").exists():
            self.source = _existing(subject, "The file")
        else:
            raise unknown("data set", subject, manifest.datasets, _OWN_DATA)
        self.path = store_path(self._name())

    def run(self, stack: ExitStack) -> dict[str, Any]:
        options = self.options
        stack.enter_context(sole_writer(self.path))
        if self.path.exists() and not options.force:
            raise VgError(
                f"'{self.path.stem}' is prepared already. Replace it with --force, or choose "
                "another --name."
            )
        assembly = self._read(stack)
        annotations = assembly.annotations
        assembly.find_photos(self._album(assembly, stack), partial=options.partial)
        assembly.decode_photos()
        assembly.settle_frames(resized=options.resized_images)
        official = self._finish(assembly)
        records = assembly.records()
        resized = {
            name
            for name, split in records.items()
            if any(record.frame != record.photo.size for record in split)
        }
        write_store(
            self.path,
            records,
            lambda file: assembly.members[file].read(),
            benchmark=self.subject if self.benchmark else None,
            own=annotations.own,
            complete=set(official) - resized,
            left_out=assembly.left_out,
        )
        return Store(self.path).summary()

    def rehearse(self, stack: ExitStack) -> dict[str, Any]:
        """The plan and the counts, with nothing fetched, decoded or written."""
        plan: dict[str, Any] = {"name": self.path.stem, "path": str(self.path), "dry_run": True}
        plan |= {"counted": bool(self.source), "downloads": [], "terms": []}
        photos = bool(self.images)
        if self.source:
            assembly = self._read(stack)
            album = self._local_album(assembly.annotations, stack)
            if album and self.images:
                assembly.find_photos(album, partial=self.options.partial)
            self._finish(assembly)
            plan["splits"], photos = assembly.annotations.counts(), bool(album)
        elif self.benchmark:
            counts = official_counts(self.benchmark)
            plan["splits"] = {name: counts[name] for name in self.options.splits or counts}
        if supply := self.supply:
            plan["downloads"] = supply.plan(annotations=not self.source, photos=not photos)
            plan["terms"] = [supply.benchmark.terms, supply.collection.terms]
        return plan

    def _read(self, stack: ExitStack) -> Assembly:
        options, benchmark = self.options, self.benchmark
        sources = [self.source] if self.source else []
        if self.supply and not sources:
            sources = self.supply.annotations(photos_too=not self.images)
        folder = self.images.absolute().parts[-2:] if self.images else ()
        collection = benchmark.images if benchmark else collection_of("/".join(folder))
        request = Request(
            benchmark, collection, options.splits, options.box_format, options.columns
        )
        assembly = Assembly(annotations := read_annotations(sources, request, stack))
        if not any(entry.sentences for entry in annotations.entries()):
            assembly.raise_problems()
            wanted = f" for {some(options.splits)}" if options.splits else ""
            raise VgError(f"There are no expressions{wanted} in {some(sources)}.")
        choose_splits(annotations, options.splits)
        stated = any(entry.frame for entry in annotations.entries())
        if options.resized_images and not stated and not options.relative_boxes:
            raise UsageError(
                f"--resized-images needs the images' original sizes, which {some(sources)} does "
                "not state. Use the original photographs."
            )
        return assembly

    def _album(self, assembly: Assembly, stack: ExitStack) -> Album:
        annotations = assembly.annotations
        album = self._local_album(annotations, stack)
        if self.supply and not album:
            assembly.raise_problems()
            album = Album([self.supply.photos(annotations.entries())], stack, {})
        assert album
        return album

    def _local_album(self, annotations: Annotations, stack: ExitStack) -> Album | None:
        """The photographs on this machine, or None if the benchmark's must be downloaded."""
        source, place = self.source, self.images
        if source and not place:
            if source.is_dir() or is_archive(source.name):
                place = source
            elif not self.benchmark:
                place = source.parent
        album = Album([place] if place else [], stack, annotations.embedded)
        needs_download = self.benchmark and not self.images
        return None if needs_download and not any(map(album.find, annotations.entries())) else album

    def _finish(self, assembly: Assembly) -> list[str]:
        """Report every fault, settle the splits, and return those with the official counts."""
        annotations = assembly.annotations
        assembly.check_boxes(relative=self.options.relative_boxes)
        assembly.check_ids()
        assembly.raise_problems()
        split_by_image(annotations, {file: photo.digest for file, photo in assembly.photos.items()})
        choose_splits(annotations, [s for s in self.options.splits if s in annotations.splits])
        if annotations.own:
            link_namesakes(annotations)
        return official_splits(self.benchmark, annotations.counts()) if self.benchmark else []

    def _name(self) -> str:
        if (name := self.options.name) is None:
            stem = self.subject if self.benchmark else Path(self.subject).resolve().stem
            name = re.sub(r"[^\w.+-]+", "-", stem.removesuffix(".tar")).strip(".-")[:100]
        if not NAME.fullmatch(name):
            raise UsageError(
                f"'{name}' can't name a data set. Give a --name of up to 100 letters, digits and "
                "_ . + - that starts with a letter or a digit."
            )
        return name

    def _accepts(self) -> bool:
        answer = self.options.accept_terms
        return answer() if callable(answer) else answer

    def _command(self) -> list[str]:
        command = ["vgcli", "prepare", self.subject]
        for key, value in vars(self.options).items():
            option = f"--{key.replace('_', '-')}"
            if value is True:
                command.append(option)
            elif isinstance(value, Mapping) and value:
                command += [option, ",".join(map("=".join, value.items()))]
            elif value and not callable(value):
                command += [
                    option,
                    str(value) if isinstance(value, str | Path) else ",".join(value),
                ]
        return command


_OWN_DATA = "For data of your own, give its file: vgcli prepare FILE --name NAME"


def _existing(given: Path | str | None, what: str) -> Path | None:
    if given is None:
        return None
    if not (path := Path(given).expanduser()).exists():
        raise UsageError(f"{what} {shlex.quote(str(given))} does not exist.")
    return path
