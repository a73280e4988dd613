"""What a stream yields: events, single changes, or whole steps."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from itertools import chain, repeat
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from feedd._transactions import net
from feedd._types import arrow_schema
from feedd._values import to_python
from feedd.v1 import schema_pb2

Op = Literal["insert", "update", "delete", "truncate", "schema", "commit"]
Row = dict[str, Any]


@dataclass(frozen=True)
class Mark:
    """A place in a feed. Subscribing from `cursor` gives exactly what follows it."""

    cursor: str
    receipt: str = field(default="", repr=False)
    #: Whose place it is, in a stream of a pattern or of shards.
    table: str = ""
    shard: int | None = None


@dataclass(frozen=True)
class Author:
    """What a snapshot's summary says of whoever wrote it. The writer states it, and nothing checks it."""

    engine: str
    engine_version: str
    app_id: str
    #: The summary's other entries, such as "wap.id" and those that a user set.
    properties: dict[str, str]


@dataclass(frozen=True)
class Counts:
    """The changes of a whole step, also for a reader that resumed in its middle."""

    inserts: int
    updates: int
    deletes: int
    duplicate_keys: int


@dataclass(frozen=True)
class StepInfo:
    """The difference of two snapshots. `kind` is commit, backfill, rollback, net or reset."""

    table: str
    kind: str
    from_snapshot_id: int | None
    snapshot_id: int | None
    committed_at: datetime | None
    operation: str
    #: The fields that pair a removed and an added row into an update.
    key_field_ids: tuple[int, ...]
    schema: schema_pb2.Schema = field(repr=False)
    #: For a worker: the shard whose rows the step has. A truncate and the counts are then the shard's too.
    shard: int | None = None
    #: In a commit event and a whole step: who wrote the snapshot, if it says.
    author: Author | None = None


@dataclass(frozen=True, init=False)
class Change:
    """One row change, or a truncate, schema or commit event."""

    op: Op
    step: StepInfo
    before: Row | None = None
    after: Row | None = None
    #: Set on every event that is not a row, and on the last row of each batch.
    mark: Mark | None = None

    def __init__(self, op: Op, step: StepInfo, before: Row | None = None, after: Row | None = None, mark: Mark | None = None) -> None:
        # The generated one calls object.__setattr__ for each field, which takes twice as long.
        own = self.__dict__
        own["op"], own["step"], own["before"], own["after"], own["mark"] = op, step, before, after, mark


@dataclass(frozen=True)
class Event:
    """One piece of a step. They come in the order truncate, schema, rows, commit, and only the last always comes."""

    kind: Literal["truncate", "schema", "rows", "commit"]
    step: StepInfo
    mark: Mark
    #: For rows: the columns op, snapshot_id, before and after. The last two are structs.
    batch: pa.RecordBatch | None = None
    #: For a commit.
    counts: Counts | None = None
    #: For a commit: the step ends within a transaction, which the next step goes on with.
    continues: bool = False
    #: The table or shard goes on from its acknowledged position, as after a takeover. Drop what you have gathered of it and not applied.
    rewound: bool = False

    @property
    def removed(self) -> pa.Table:
        """The deleted rows and the old rows of updates, in the table's columns."""
        return _images(self.step, self._table(), "before", absent_in="insert")

    @property
    def added(self) -> pa.Table:
        """The inserted rows and the new rows of updates, in the table's columns."""
        return _images(self.step, self._table(), "after", absent_in="delete")

    def _table(self) -> pa.Table | None:
        return None if self.batch is None else pa.Table.from_batches([self.batch])

    def changes(self) -> Iterator[Change]:
        """Gives each row as Python values, or else the event itself."""
        if self.kind != "rows":
            return iter([Change(self.kind, self.step, mark=self.mark)])
        if self.batch is None:
            return iter([])
        ops, before, after = (to_python(self.batch[name]) for name in ("op", "before", "after"))
        # Each Change is made when it is asked for. A batch of them at once would keep the garbage collector busy.
        return map(Change, ops, repeat(self.step), before, after, chain(repeat(None, len(ops) - 1), [self.mark]))


@dataclass(frozen=True)
class Step:
    """All of one step. Once it is applied, the consumer holds exactly the rows of `info.snapshot_id`."""

    info: StepInfo
    #: Says to drop every row before applying the changes.
    truncate: bool
    #: The columns op, snapshot_id, before and after, or None if no row changed.
    changes: pa.Table | None
    counts: Counts
    mark: Mark
    #: The step is only part of a transaction, since the range ends within that, or the schema changes there.
    continues: bool = False

    @property
    def removed(self) -> pa.Table:
        """The deleted rows and the old rows of updates, in the table's columns."""
        return _images(self.info, self.changes, "before", absent_in="insert")

    @property
    def added(self) -> pa.Table:
        """The inserted rows and the new rows of updates, in the table's columns."""
        return _images(self.info, self.changes, "after", absent_in="delete")


def _images(step: StepInfo, changes: pa.Table | None, column: str, absent_in: str) -> pa.Table:
    if changes is None:
        return arrow_schema(step.schema).empty_table()
    images = changes[column]
    if images.null_count:
        images = images.filter(pc.not_equal(changes["op"].cast(pa.string()), absent_in))
    return pa.Table.from_arrays(images.flatten(), schema=pa.schema(images.type))


class Gatherer:
    """Holds the events of a step until it is whole, and the steps of a transaction until that is."""

    def __init__(self) -> None:
        self._truncate = False
        self._batches: list[pa.RecordBatch] = []
        self._steps: list[Step] = []

    def add(self, event: Event) -> Step | None:
        if event.kind == "truncate":
            self._truncate, self._batches, self._steps = True, [], []
        elif event.batch is not None:
            self._batches.append(event.batch)
        elif event.counts is not None:
            changes = pa.Table.from_batches(self._batches) if self._batches else None
            self._steps.append(Step(event.step, self._truncate, changes, event.counts, event.mark, event.continues))
            self._truncate, self._batches = False, []
            return None if event.continues else self.rest()
        elif self._steps and event.step.schema != self._steps[-1].info.schema:
            return self.rest()  # an Arrow table has one schema
        return None

    def rest(self) -> Step | None:
        """Returns the whole steps that are held, as one."""
        steps, self._steps = self._steps, []
        if len(steps) < 2:
            return steps[0] if steps else None
        first, last = steps[0], steps[-1]
        parts = [step.changes for step in steps if step.changes is not None]
        return replace(
            last,
            info=replace(last.info, kind=first.info.kind, from_snapshot_id=first.info.from_snapshot_id),
            truncate=first.truncate,
            changes=net(parts) if parts else None,
            counts=Counts(*map(sum, zip(*(astuple(step.counts) for step in steps), strict=True))),
        )
