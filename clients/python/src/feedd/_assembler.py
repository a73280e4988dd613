"""Turns a stream's messages into events."""

from dataclasses import replace
from datetime import timezone

import pyarrow as pa

from feedd._errors import Error
from feedd._events import Author, Counts, Event, Mark, StepInfo
from feedd.v1 import event_pb2, schema_pb2, service_pb2

_MAX_EVENT_BYTES = 1 << 30


class Fragments:
    """Joins the pieces of an event that is too large for one message."""

    def __init__(self) -> None:
        self._held = bytearray()

    def __bool__(self) -> bool:
        return bool(self._held)

    def add(self, piece: bytes, *, last: bool) -> bytes | None:
        """Returns the event once it is whole."""
        self._held += piece
        if len(self._held) > _MAX_EVENT_BYTES:
            raise Error("a row is larger than the limit of 1 GiB: leave out its large columns", "UNSUPPORTED")
        if not last:
            return None
        whole, self._held = bytes(self._held), bytearray()
        return whole


class Assembler:
    """Reads the messages of one table or shard in one call, in order."""

    def __init__(self, shard: int | None = None) -> None:
        self._shard = shard
        self._fragments = Fragments()
        self._schema = schema_pb2.Schema()

    def add(self, message: service_pb2.SubscribeResponse) -> Event | None:
        """Returns the event that the message completes, if it does."""
        mark = Mark(message.cursor, message.receipt, message.split.table, self._shard)
        if message.HasField("event"):
            return self._read(message.event, mark)
        whole = self._fragments.add(message.fragment.data, last=message.fragment.last)
        return None if whole is None else self._read(event_pb2.Event.FromString(whole), mark)

    def _read(self, event: event_pb2.Event, mark: Mark) -> Event:
        kind = event.WhichOneof("kind")
        if kind == "schema" or event.step.HasField("schema"):
            # A copy, since a part of a message keeps all of it in memory.
            self._schema = schema_pb2.Schema()
            self._schema.CopyFrom(event.schema if kind == "schema" else event.step.schema)
        step = self._step(event.step)
        match kind:
            case "rows":
                return Event("rows", step, mark, batch=read_batch(event.payload.data))
            case "commit":
                end = event.commit
                if end.HasField("author"):
                    author = end.author
                    step = replace(step, author=Author(author.engine, author.engine_version, author.app_id, dict(author.properties)))
                counts = Counts(end.inserts, end.updates, end.deletes, end.duplicate_keys)
                return Event("commit", step, mark, counts=counts, continues=end.continues)
            case "schema":
                return Event("schema", step, mark)
            case "truncate":
                return Event("truncate", step, mark)
        raise Error("the server sent a kind of event that this client does not know: upgrade the client", "UNSUPPORTED")

    def _step(self, step: event_pb2.Step) -> StepInfo:
        known = step.kind in event_pb2.StepKind.values()
        return StepInfo(
            table=step.table,
            kind=event_pb2.StepKind.Name(step.kind).removeprefix("STEP_KIND_").lower() if known else "unknown",
            from_snapshot_id=step.from_snapshot_id if step.HasField("from_snapshot_id") else None,
            snapshot_id=step.to_snapshot_id if step.HasField("to_snapshot_id") else None,
            committed_at=step.commit_time.ToDatetime(timezone.utc) if step.HasField("commit_time") else None,
            operation=step.operation,
            key_field_ids=tuple(step.key.field_ids),
            schema=self._schema,
            shard=self._shard,
        )


def read_batch(data: bytes) -> pa.RecordBatch:
    """An image that no row has comes as Arrow's null type. It gets the other's, so that a step's batches are alike."""
    batch = pa.ipc.open_stream(data).read_next_batch()
    for absent, present in ("before", "after"), ("after", "before"):
        if pa.types.is_null(batch.schema.field(absent).type):
            nulls = pa.nulls(batch.num_rows, batch.schema.field(present).type)
            batch = batch.set_column(batch.schema.get_field_index(absent), absent, nulls)
    return batch
