"""Divides steps into tasks on the driver, and reads those on the executors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql.datasource import InputPartition

from feedd._binary import Step, name_list
from feedd._errors import Error
from feedd.spark._options import Options, invalid
from feedd.spark._rows import Rows, reset_error
from feedd.spark._worker import forget_archive_importers

# Small steps share a task, up to these limits, since a task costs more than such a step.
_TASK_STEPS, _TASK_BYTES = 16, 32 << 20


@dataclass(frozen=True)
class Part:
    """Part of a step. It names both snapshots, so a second attempt gives the same rows whatever the table has done since."""

    start: str | None
    end: str
    ordinal: int
    number: str | None = None
    unpaired: bool = False


@dataclass
class Task(InputPartition):
    parts: list[Part] = field(default_factory=list)
    size: int = 0


def check_step(step: Step) -> None:
    """Refuses a step that the rows of a changelog cannot stand for."""
    if step["step"] == "reset":
        raise reset_error(str(step.get("snapshot_id")))
    if "snapshot_id" not in step:
        raise Error("the table has been set back to no snapshot: empty the copy, and read it anew", "UNSUPPORTED")
    if step.get("begun"):
        raise invalid("the start is a cursor within a step, and Spark reads whole steps: give a commit event's cursor, or a snapshot ID")


class Reader:
    """What a batch and a stream share. Spark sends it to the executors."""

    def __init__(self, options: Options, feed: pa.Schema) -> None:
        self._options, self._feed = options, feed

    def _part_count(self, step: Step, total_bytes: int) -> int:
        """A step that would leave cores idle gets more parts than feedd suggests, unless each would still read every file."""
        cores = 0 if step["split"] == "hash" and not self._options.unpaired else self._options.cores
        for_idle_cores = min(round(cores * step["bytes"] / max(total_bytes, 1)), step["bytes"] // _TASK_BYTES)
        return self._options.parts or int(max(step["suggested_parts"], for_idle_cores))

    def _tasks(self, steps: list[Step], ordinal: int = 0) -> list[Task]:
        tasks, shared, total_bytes = [], Task(), sum(step["bytes"] for step in steps)
        for step in steps:
            check_step(step)
            start, end, count = step.get("from_snapshot_id"), step["snapshot_id"], self._part_count(step, total_bytes)
            if count > 1:
                unpaired = self._options.unpaired and step["split"] != "files"
                tasks += [Task([Part(start, end, ordinal, f"{i}/{count}", unpaired)]) for i in range(count)]
            else:
                if len(shared.parts) == _TASK_STEPS or shared.size > _TASK_BYTES:
                    tasks.append(shared)
                    shared = Task()
                shared.parts.append(Part(start, end, ordinal))
                shared.size += step["bytes"]
            # Spark's view gives compactions no number.
            ordinal += not step.get("compaction")
        return [*tasks, shared] if shared.parts else tasks

    def read(self, partition: Task | None) -> Iterator[pa.RecordBatch]:
        """Spark gives a batch without tasks one that is None."""
        forget_archive_importers()
        rows = Rows(self._feed)
        columns = self._options.command.flags.get("columns") or name_list(rows.names)
        for part in partition.parts if partition else []:
            flags = {"net": True, "from": part.start, "to": part.end, "part": part.number, "unpaired": part.unpaired}
            # Chosen columns are in every step, even in one whose own schema lacks them.
            for batch in self._options.command.batches({**flags, "columns": columns}):
                yield from rows.of(batch, part.ordinal, part.end, updates=self._options.updates)
