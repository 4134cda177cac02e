"""Sends the records of files to a server."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from steplens.ingest.files.portable import write_record
from steplens.ingest.files.reader import Entry, Problem
from steplens.schemas.errors import InvalidInput
from steplens.schemas.transfer import Imported
from steplens.sdk.client import Client

_BATCH_BYTES = 2 * 2**20
_NOUNS = {"session": "logged session", "spans": "span", "logs": "group of log records", "feedback": "piece of feedback"}


class Upload:
    def __init__(self, client: Client, report: Callable[[Problem], None]) -> None:
        self._client = client
        self._report = report
        self._sent: Counter[str] = Counter()
        self._stored = self._known = 0

    def send(self, entries: Iterable[Entry]) -> None:
        """One batch is read while the one before it is stored, which keeps them in order."""
        with ThreadPoolExecutor(1) as sender:
            under_way: Future[None] | None = None
            for batch in _batches(entries):
                if under_way:
                    under_way.result()
                under_way = sender.submit(self._post, batch)
            if under_way:
                under_way.result()

    def summary(self) -> str:
        if not self._stored:
            return "The server already has all of it." if self._known else "Nothing was imported."
        sent = ", ".join(_counted(self._sent[kind], noun) for kind, noun in _NOUNS.items() if self._sent[kind])
        known = f" The server already had {self._known:,} of their {self._known + self._stored:,} records."
        return f"Imported {sent}.{known if self._known else ''}"

    def _post(self, batch: Sequence[Entry]) -> None:
        """A batch that is refused is halved until the entry at fault is alone."""
        records = [record for entry in batch for record in entry.records]
        body = b"[%s]" % b",".join(map(write_record, records))
        try:
            reply = self._client.upload("/v1/import", body, "application/json")
        except InvalidInput as error:
            if len(batch) == 1:
                return self._report(Problem(batch[0].place, str(error)))
            self._post(batch[: len(batch) // 2])
            return self._post(batch[len(batch) // 2 :])
        imported = Imported.model_validate_json(reply.content)
        self._stored, self._known = self._stored + imported.stored, self._known + imported.known
        for record in records:
            self._sent[record.kind] += record.span_count or 1
        return None


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        if (size := size + sum(len(record.payload) for record in entry.records)) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _counted(count: int, noun: str) -> str:
    head, of, rest = noun.partition(" of ")
    return f"{count:,} {head}{'s' * (count != 1)}{of}{rest}"
