"""Turns a stream's messages into events. It does no I/O."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from feedd._assembler import Fragments, read_batch
from feedd._errors import Error
from feedd._events import Author, Counts, Event, Mark, StepInfo
from feedd.natsfeed._json import Json, Rows, read_schema
from feedd.natsfeed._wire import ends_of, step_of
from feedd.v1 import schema_pb2

_ARROW, _OBJECT, _LINES = "application/vnd.apache.arrow.stream", "application/json", "application/x-ndjson"


@dataclass(frozen=True)
class Position(Mark):
    """A mark in a stream: after the message at `sequence`."""

    stream: str = ""
    sequence: int = 0
    #: The prefix of the reader's own stream, if it has one.
    own: str = ""
    #: The JSON of the rows' schema, whose own message may be gone by the time that they are read.
    schema: str = field(default="", repr=False)


@dataclass(frozen=True)
class Message:
    sequence: int
    headers: Mapping[str, str]
    data: bytes


class HoleError(Exception):
    """The message that comes next is missing."""


class Decoder:
    """Reads the messages after a position, in order."""

    def __init__(self, table: str, after: Position) -> None:
        self.last = after.sequence
        self._table, self._at = table, after
        self._schema = read_schema(json.loads(after.schema)) if after.schema else schema_pb2.Schema()
        self._rows = Rows(self._schema)
        self._step: tuple[str, StepInfo] | None = None
        self._fragments = Fragments()
        # The delete of an update that changed its route, until its insert comes.
        self._moved_out: list[Json] | pa.RecordBatch | None = None
        # JSON rows wait for their neighbours, since a batch for each would be slow. They end with the message.
        self._lines: list[Json] = []
        self._lines_end: Message | None = None

    def read(self, messages: Iterable[Message]) -> Iterator[Event]:
        for message in messages:
            if message.sequence <= self.last:
                continue
            if message.sequence > self.last + 1:
                yield from self._flush()
                raise HoleError
            self.last = message.sequence
            if (payload := self._join(message)) is not None:
                yield from self._decode(message, payload)
        yield from self._flush()

    def _join(self, message: Message) -> bytes | None:
        headers = message.headers
        step, index = headers.get("Feedd-Step", ""), headers.get("Feedd-Index", "")
        if not (step.isdecimal() and index.isdecimal() and int(step) + int(index) == message.sequence and "Feedd-Cursor" in headers):
            raise Error(f"message {message.sequence} of table {self._table} was not published by feedd", "DAMAGED")
        number, _, count = headers.get("Feedd-Fragment", "1/1").partition("/")
        if (number == "1") == bool(self._fragments):
            raise Error(f"a fragment before message {message.sequence} is missing: start from a position that a stream gave", "DAMAGED")
        return message.data if count == "1" else self._fragments.add(message.data, last=number == count)

    def _decode(self, message: Message, payload: bytes) -> Iterator[Event]:
        kind, moved = message.headers.get("Content-Type"), message.headers.get("Feedd-Moved")
        if kind == _ARROW:
            rows = read_batch(payload)
        elif kind not in (_OBJECT, _LINES) or not payload.startswith(b'{"op":"'):
            advice = "publish it so, or give a start for a stream of your own"
            raise Error(f"table {self._table} is published in another format than jsonl or arrow: {advice}", "UNSUPPORTED")
        else:
            rows = [json.loads(line) for line in payload.split(b"\n") if line]
        if moved == "out":
            self._moved_out = rows
            return
        if moved == "in":
            rows = self._as_update(rows)
        if isinstance(rows, list) and "after" in rows[0]:
            self._lines += rows
            self._lines_end = message
            return
        yield from self._flush()
        if isinstance(rows, list):
            yield self._control(message, rows[0])
        else:
            yield Event("rows", self._step_at(message, None), self._mark(message), batch=rows)

    def _as_update(self, insert: list[Json] | pa.RecordBatch) -> list[Json] | pa.RecordBatch:
        delete, self._moved_out = self._moved_out, None
        if delete is None:
            raise Error(f"half of an update is missing before message {self.last}: start from a position that a stream gave", "DAMAGED")
        if isinstance(insert, list):
            return [insert[0] | {"op": "update", "before": delete[0]["before"]}]
        columns = {"op": pa.array(["update"]).cast(insert.column("op").type), "before": pa.record_batch(delete).column("before")}
        return pa.RecordBatch.from_arrays([columns.get(name, insert[name]) for name in insert.schema.names], schema=insert.schema)

    def _flush(self) -> Iterator[Event]:
        lines, message, self._lines = self._lines, self._lines_end, []
        if lines and message:
            step = self._step_at(message, lines[0])
            yield Event("rows", step, self._mark(message), batch=self._rows.batch(lines, step.snapshot_id))

    def _control(self, message: Message, line: Json) -> Event:
        if line["op"] not in ("truncate", "schema", "commit"):
            raise Error("the stream has a kind of event that this client does not know: upgrade the client", "UNSUPPORTED")
        if line["op"] == "schema":
            self._schema, self._at = read_schema(line["schema"]), replace(self._at, schema=json.dumps(line["schema"]))
            self._rows = Rows(self._schema)
        self._step = None
        step = self._step_at(message, line)
        if (counts := line.get("counts")) is None:
            return Event(line["op"], step, self._mark(message))
        if author := line.get("author"):
            engine, version, app_id = (author.get(name, "") for name in ("engine", "engine_version", "app_id"))
            step = replace(step, author=Author(engine, version, app_id, author.get("properties", {})))
        counts = Counts(counts["inserts"], counts["updates"], counts["deletes"], counts["duplicate_keys"])
        return Event("commit", step, self._mark(message), counts=counts, continues=line.get("continues", False))

    def _step_at(self, message: Message, line: Json) -> StepInfo:
        """Rows tell less of their step than the other events do."""
        cursor, line = message.headers["Feedd-Cursor"], line or {}
        if self._step is None or self._step[0] != step_of(cursor):
            ends, time = ends_of(cursor), line.get("committed_at")
            committed_at = datetime.fromisoformat(time.replace("Z", "+00:00")) if time else None
            key = tuple((line.get("key") or {}).get("field_ids", ()))
            operation = line.get("operation", "")
            step = StepInfo(self._table, ends.kind, ends.from_snapshot_id, ends.snapshot_id, committed_at, operation, key, self._schema)
            self._step = step_of(cursor), step
        return self._step[1]

    def _mark(self, message: Message) -> Position:
        return replace(self._at, cursor=message.headers["Feedd-Cursor"], sequence=message.sequence)
