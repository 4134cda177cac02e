"""Reads the files that a command was given, with progress and with a word on each bad row."""

import gc
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from steplens.cli.shared import errors, plain
from steplens.ingest.files.reader import Entry, Note, Problem, ReadOptions, read_file
from steplens.ingest.files.spelling import DateOrder
from steplens.schemas.errors import InvalidInput

OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Parsed JSON is many objects with no cycles. At Python's default, looking for some takes as long as parsing."""
_MOST_PRINTED = 100


class FileReading:
    def __init__(
        self, paths: Sequence[Path], project: str | None, encoding: str | None, date_order: DateOrder | None
    ) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except LookupError:
            raise InvalidInput(f"--encoding: {encoding!r} is not a text encoding") from None
        self._paths = paths
        self._options = ReadOptions(project, encoding, date_order)
        self._problems = 0
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)

    def entries(self) -> Iterator[Entry]:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn())
        with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as progress:
            for path in self._paths:
                try:
                    yield from self._entries_of(path, progress)
                except OSError as error:
                    self.report(Problem(str(path), f"cannot be read: {error.strerror or error}"))

    def report(self, problem: Problem) -> None:
        self._problems += 1
        if self._problems <= _MOST_PRINTED:
            errors.print(plain(f"{problem.place}: {problem.cause}", 1000), soft_wrap=True)

    def fail_if_problems(self) -> None:
        if self._problems:
            shown = f"; the first {_MOST_PRINTED} are listed" if self._problems > _MOST_PRINTED else ""
            raise InvalidInput(f"rows or files that were left out: {self._problems:,}{shown}")

    def _entries_of(self, path: Path, progress: Progress) -> Iterator[Entry]:
        name = "standard input" if str(path) == "-" else str(path)
        label = plain(name, 60).plain
        size = path.stat().st_size if path.is_file() else None
        task = progress.add_task(label, total=size)
        with _opened(path) as file:
            stream = progress.wrap_file(file, task_id=task) if size else file
            for number, found in enumerate(read_file(stream, name, self._options), 1):
                if isinstance(found, Entry):
                    yield found
                elif isinstance(found, Note):
                    errors.print(plain(f"note: {found.place}: {found.text}", 1000, "dim"), soft_wrap=True)
                else:
                    self.report(found)
                if number % 100 == 0:
                    progress.update(task, description=f"{label}: {number:,}")
        progress.remove_task(task)


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
