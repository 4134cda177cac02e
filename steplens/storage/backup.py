"""Every table in one file, which any kind of store can load.

The file is one checksummed Zstandard frame. In it are a line of JSON that names the format, and then blocks of rows,
each a line of JSON followed by as many bytes of ClickHouse's RowBinaryWithNamesAndTypes.
"""

import logging
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from steplens.logs import log_event
from steplens.schemas.errors import Conflict, InvalidInput
from steplens.storage.database import Database
from steplens.storage.documents import Documents, Key
from steplens.storage.formats import current_format, refuse_newer
from steplens.storage.keys import SECRET_KIND

log = logging.getLogger(__name__)

_FORMAT = "RowBinaryWithNamesAndTypes"
_BLOCK_BYTES = 8 * 2**20
_LONGEST_LINE = 1000
# Writes go on during a backup. Whatever is written first is read last, so nothing refers to a row that is missing.
_ORDER = {"documents": -1, "records": 1, "deepchecks_ids": 2}
_RESTORING = "restoring"
# A server writes these just by starting.
_HOUSEKEEPING = (SECRET_KIND, "claim", "judge_cursor")


class _Manifest(BaseModel):
    steplens: Literal["backup"]
    format: int


class _Block(BaseModel):
    table: str = Field(pattern=r"^\w+$")
    size: int = Field(ge=0)


def write_backup(database: Database, write: Callable[[bytes], object]) -> None:
    """Nothing may derive meanwhile. If this fails midway, what was written is recognisably cut off."""
    log_event(log, "backup_started")
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    write(compressor.compress(_line(_Manifest(steplens="backup", format=current_format())), compressor.FLUSH_BLOCK))
    for table in sorted(database.tables(), key=lambda name: _ORDER.get(name, 0)):
        for rows in _blocks_of(database, table):
            write(compressor.compress(_line(_Block(table=table, size=len(rows))) + rows, compressor.FLUSH_BLOCK))
    write(compressor.flush())
    log_event(log, "backup_finished")


def check_backup(path: Path) -> None:
    """Reads all of the file."""
    for _ in _blocks_in(path):
        pass


def restore_backup(database: Database, path: Path) -> None:
    """Load a file that was checked. The store cannot be served until that has succeeded, and then it is whole."""
    mark, tables = Documents(database, _RESTORING, _Manifest), database.tables()
    if not mark.get(Key("")) and any(_holds_data(database, table) for table in tables):
        raise Conflict("the target already holds data; restore into an empty directory or database")
    log_event(log, "restore_started", file=str(path))
    mark.put({Key(""): _Manifest(steplens="backup", format=current_format())})
    for table in tables:
        database.delete(table, f"kind != '{_RESTORING}'" if table == "documents" else "true")
    for table, rows in _blocks_in(path):
        if table not in tables:
            raise InvalidInput(f"{path} holds a table that steplens does not have: {table}")
        with database.client() as client:
            client.raw_insert(table, insert_block=rows, fmt=_FORMAT, settings=database.once())
    database.delete("documents", f"kind = '{_RESTORING}'")
    log_event(log, "restore_finished", file=str(path))


def refuse_half_restored(database: Database) -> None:
    if Documents(database, _RESTORING, _Manifest).get(Key("")):
        raise Conflict("a restore into this store has not finished; run `steplens restore` again")


def _holds_data(database: Database, table: str) -> bool:
    condition = {"documents": f"kind NOT IN {_HOUSEKEEPING}", "settled": "false"}.get(table, "true")
    return bool(database.query(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1"))


def _line(model: BaseModel) -> bytes:
    return model.model_dump_json().encode() + b"\n"


def _blocks_of(database: Database, table: str) -> Iterator[bytes]:
    """One query, and so one moment of the table."""
    with database.client() as client:
        header = client.raw_query(f"SELECT * FROM {table} WHERE false", fmt=_FORMAT)
        sql = f"SELECT formatRow('RowBinary', *) AS row FROM {table} SETTINGS max_threads = 1, max_block_size = 1024"
        block = bytearray(header)
        with client.query_column_block_stream(sql, column_formats={"row": "bytes"}) as stream:
            for (rows,) in stream:
                block += b"".join(rows)
                if len(block) >= _BLOCK_BYTES:
                    yield bytes(block)
                    block = bytearray(header)
    if len(block) > len(header):
        yield bytes(block)


def _blocks_in(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zstd.open(path) as file:
            refuse_newer(_Manifest.model_validate_json(file.readline(_LONGEST_LINE)).format)
            while line := file.readline(_LONGEST_LINE):
                block = _Block.model_validate_json(line)
                yield block.table, file.read(block.size)
    except EOFError:
        raise InvalidInput(f"{path} is cut off") from None
    except zstd.ZstdError, ValidationError:
        raise InvalidInput(f"{path} is damaged, or is not a steplens backup") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
