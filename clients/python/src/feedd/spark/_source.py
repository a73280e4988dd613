"""Plans steps on the driver, and reads their parts on the executors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceStreamReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from feedd._binary import name_list
from feedd._errors import Error
from feedd.spark._options import Options
from feedd.spark._rows import Rows, reset_error

# A line of a dry run.
Step = dict[str, Any]
Offset = dict[str, str]

# Small steps share a task, up to these limits, since a task costs more than such a step.
_TASK_STEPS, _TASK_BYTES = 16, 32 << 20
# Spark resolves a stream's start again when it repeats the first micro-batch, so that must not move as "2h" or a branch does.
_FIXED_START = re.compile(r"-?\d+|fc1_.+|\d{4}-\d\d-\d\d.*|current|latest|earliest")


@dataclass(frozen=True)
class Part:
    """Part of a step. It names both snapshots, so a second attempt gives the same rows whatever the table has done since."""

    start: str | None
    end: str
    ordinal: int
    number: str | None
    unpaired: bool


@dataclass
class Task(InputPartition):
    parts: list[Part] = field(default_factory=list)
    size: int = 0


class Source(DataSource):
    """`register` makes a subclass with a name and a catalog."""

    config: str
    format_name: str

    @classmethod
    def name(cls) -> str:
        return cls.format_name

    @cached_property
    def _feed(self) -> pa.Schema:
        return Options(self.options, self.config).command.schema()

    def schema(self) -> StructType:
        return from_arrow_schema(Rows(self._feed).schema, prefer_timestamp_ntz=True)

    def reader(self, schema: StructType) -> DataSourceReader:
        return BatchReader(self._checked(schema), self._feed)

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        return StreamReader(self._checked(schema), self._feed)

    def _checked(self, schema: StructType) -> Options:
        if schema.simpleString() != self.schema().simpleString():
            raise Error("the schema is not the table's: leave schema() out, and choose columns with the option columns", "INVALID_ARGUMENT")
        return Options(self.options, self.config)


class Reader:
    def __init__(self, options: Options, feed: pa.Schema) -> None:
        self._options, self._feed = options, feed

    def _tasks(self, steps: list[Step]) -> list[Task]:
        tasks, shared, ordinal = [], Task(), 0
        for step in steps:
            start, end = step.get("from_snapshot_id"), step.get("snapshot_id")
            if step["step"] == "reset":
                raise reset_error(str(end))
            if end is None:
                raise Error("the table has been set back to no snapshot: empty the copy, and read it anew", "UNSUPPORTED")
            count = self._options.parts or step.get("suggested_parts", 1)
            if count > 1:
                unpaired = self._options.unpaired and step["split"] != "files"
                tasks += [Task([Part(start, end, ordinal, f"{i}/{count}", unpaired)]) for i in range(count)]
            else:
                if len(shared.parts) == _TASK_STEPS or shared.size > _TASK_BYTES:
                    tasks.append(shared)
                    shared = Task()
                shared.parts.append(Part(start, end, ordinal, None, False))
                shared.size += step["bytes"]
            # Spark's view gives compactions no number.
            ordinal += not step.get("compaction")
        return [*tasks, shared] if shared.parts or not tasks else tasks

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        assert isinstance(partition, Task)
        rows = Rows(self._feed)
        columns = self._options.command.flags.get("columns") or name_list(rows.names)
        for part in partition.parts:
            flags = {"net": True, "from": part.start, "to": part.end, "part": part.number, "unpaired": part.unpaired}
            # Chosen columns are in every step, even in one whose own schema lacks them.
            for batch in self._options.command.batches({**flags, "columns": columns}):
                yield from rows.of(batch, part.ordinal, part.end, updates=self._options.updates)


class BatchReader(Reader, DataSourceReader):
    """It has no pushFilters: Spark 4.1 would use the filtered reader again for other queries on the same DataFrame."""

    def partitions(self) -> list[Task]:
        options = self._options
        return self._tasks(options.command.plan({"from": options.start, "to": options.end, "net": options.net})[:-1])


class StreamReader(Reader, DataSourceStreamReader):
    """An offset is a cursor between two steps.

    Spark does not tell a Python source where it is when it asks for the latest offset, so a run's first micro-batch goes to the head.
    That is also what makes availableNow whole, which Spark runs as one micro-batch.
    """

    def __init__(self, options: Options, feed: pa.Schema) -> None:
        if options.end or options.net or options.unpaired:
            raise Error("a stream takes none of the options end, net and unpaired: leave them out, or use spark.read", "INVALID_ARGUMENT")
        if options.start and not _FIXED_START.fullmatch(options.start):
            raise Error(f"a stream cannot start at {options.start!r}, which may move: give a snapshot ID or a date", "INVALID_ARGUMENT")
        super().__init__(options, feed)
        self._at: str | None = None

    def initialOffset(self) -> Offset:
        # Spark does not store this one, so it must be the same in every run.
        return {"start": self._options.start or "current"}

    def latestOffset(self) -> Offset:
        options = self._options
        *steps, total = options.command.plan({"from": self._at or "latest"})
        at, rows = self._at or total["cursor"], 0
        for taken, step in enumerate(steps[: options.max_steps]):
            rows += step["rows"]
            if taken and options.max_rows and rows > options.max_rows:
                break
            at = step["cursor"]
        self._at = at
        return {"cursor": at}

    def partitions(self, start: Offset, end: Offset) -> list[Task]:
        command, self._at = self._options.command, end["cursor"]
        if start.get("start") == "latest":
            return self._tasks([])
        if not command.schema().field("after").equals(self._feed.field("after"), check_metadata=True):
            advice = "load the stream again and start it on the same checkpoint, or choose columns with the option columns"
            raise Error(f"the schema of {command.table!r} has changed within the stream: {advice}", "UNSUPPORTED")
        backfill = start.get("start") == "current"
        origin = None if backfill else start.get("cursor", start.get("start"))
        return self._tasks(command.plan({"from": origin, "to": end["cursor"], "net": backfill})[:-1])
