"""The data directory of embedded ClickHouse."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from steplens.schemas.errors import SteplensError
from steplens.storage.formats import current_format, refuse_newer

# The memory limit is to count the engine alone, not the rest of this process or of its container.
_CONFIG = """<clickhouse>
    <max_server_memory_usage>{memory}</max_server_memory_usage>
    <merges_mutations_memory_usage_soft_limit>{merge_memory}</merges_mutations_memory_usage_soft_limit>
    <memory_worker_use_cgroup>0</memory_worker_use_cgroup>
    <memory_worker_correct_memory_tracker>0</memory_worker_correct_memory_tracker>
    <memory_worker_dynamic_hard_limit>0</memory_worker_dynamic_hard_limit>
    <mark_cache_size>{cache}</mark_cache_size>
    <index_mark_cache_size>{cache}</index_mark_cache_size>
    <columns_cache_size>0</columns_cache_size>
</clickhouse>
"""
_OVERWRITTEN = ("clickhouse", "clickhouse.xml", "scratch")


def is_data_directory(path: Path) -> bool:
    return (path / "format").is_file()


class DataDirectory:
    """Holds the directory for this process, which is the only one that may open it."""

    def __init__(self, path: Path, memory_mb: int) -> None:
        self._path = path.resolve()
        self._lock = FileLock(self._path / "steplens.lock", thread_local=False)
        try:
            if not self._checked_format():  # before the lock file is written
                self._refuse_clashes()
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            if self._checked_format() != current_format():
                self._mark_format()
        except Timeout:
            raise SteplensError(
                f"another steplens is already serving {self._path}. Stop it, or choose another directory with --data."
            ) from None
        except OSError as error:
            raise SteplensError(f"cannot use {self._path} for data: {error.strerror}") from None
        memory = memory_mb * 2**20
        config = _CONFIG.format(memory=memory, merge_memory=memory // 3, cache=memory // 16)
        (self._path / "clickhouse.xml").write_text(config, encoding="utf-8")

    def keep_temporary_files(self) -> None:
        """Inserts pass through temporary files. Kept here, those that a crash leaves are private and get removed."""
        scratch = self._path / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        tempfile.tempdir = str(scratch)

    def connection(self) -> dict[str, Any]:
        options = {"config-file": str(self._path / "clickhouse.xml")}
        return {"interface": "chdb", "path": str(self._path / "clickhouse"), "chdb_options": options}

    def release(self) -> None:
        if tempfile.tempdir == str(self._path / "scratch"):
            tempfile.tempdir = None
        self._lock.release()

    def _checked_format(self) -> int:
        """An older engine could damage newer data just by opening it, so the format is also kept outside the engine."""
        marker = self._path / "format"
        try:
            found = int(marker.read_bytes()) if marker.exists() else 0
        except ValueError:
            raise SteplensError(f"{marker} does not hold a format that this steplens knows") from None
        refuse_newer(found)
        return found

    def _refuse_clashes(self) -> None:
        for name in _OVERWRITTEN:
            if (self._path / name).exists():
                raise SteplensError(
                    f"{self._path} is not a steplens data directory, and making it one would overwrite its `{name}`. "
                    "Choose another with --data."
                )

    def _mark_format(self) -> None:
        draft = self._path / "format.new"
        with draft.open("w", encoding="utf-8") as file:
            print(current_format(), file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(self._path / "format")
