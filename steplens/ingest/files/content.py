"""The bytes of a file, out of their compression, and what kind of text they are."""

import gzip
import io
import zlib
from typing import Any, BinaryIO, NamedTuple

import chardet

from steplens.schemas.errors import InvalidInput

MAX_ROW_BYTES = 256 * 2**20
ROW_TOO_LARGE = f"a row is over the limit of {MAX_ROW_BYTES // 2**20} MB"

_HEAD_BYTES = 2**20
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
)
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip archive; save the sheet as CSV, or unpack it",
    (b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9"): "compressed with something other than gzip; unpack it first",
    (b"PAR1",): "a Parquet file; convert it to JSONL or CSV",
}


class Content(NamedTuple):
    head: bytes
    """The first megabyte, which is still to be read from `stream`."""
    stream: BinaryIO


def open_content(stream: BinaryIO) -> Content:
    """Works on pipes too. Reading a damaged gzip file raises InvalidInput where the damage begins."""
    content = _with_head(stream)
    if content.head.startswith(b"\x1f\x8b"):
        content = _with_head(gzip.GzipFile(fileobj=content.stream))
    for signatures, what in _OTHER_FORMATS.items():
        if content.head.startswith(signatures):
            raise InvalidInput(f"it is {what}")
    return content


def encoding_of(head: bytes) -> str:
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return found if found and found != "ascii" else "utf-8"


def _with_head(stream: Any) -> Content:
    replay = _Replay(stream)
    return Content(replay.head, io.BufferedReader(replay, 2**16))


class _Replay(io.RawIOBase):
    """Reads ahead, and then gives the stream from its start. Damage is reported after all that comes before it."""

    def __init__(self, stream: Any) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self._damage: InvalidInput | None = None
        head = bytearray()
        while len(head) < _HEAD_BYTES and (more := self._more(2**16)):
            head += more
        self.head = bytes(head)
        self._ahead = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._ahead.read(len(buffer)) or self._more(len(buffer))
        if self._damage and not data:
            raise self._damage
        buffer[: len(data)] = data
        return len(data)

    def _more(self, size: int) -> bytes:
        try:
            return b"" if self._damage else bytes(self._read(size))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self._damage = InvalidInput(f"the gzip data is damaged or cut off ({error})")
        except InvalidInput as error:
            self._damage = error
        return b""
