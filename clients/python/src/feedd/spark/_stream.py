"""Cuts a table's feed into micro-batches.

An offset is JSON that Spark keeps in the query's checkpoint. Two of them fix a micro-batch, whatever the options and the table are by then.

    cursor    The position between two steps at which the micro-batch ends.
    origin    In a query's first offset, the cursor that the option start came to. Spark stores nothing of initialOffset.
    backfill  If the micro-batch has parts of the backfill: its snapshot, rows and parts, and how many of those are done after it.
              The backfill comes before the origin, and no commit is read until it is done.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSourceStreamReader

from feedd._binary import Step
from feedd._errors import Error
from feedd.spark._options import MAX_PARTS, Options, invalid
from feedd.spark._tasks import Part, Reader, Task, check_step

try:
    from pyspark.sql.streaming.datasource import ReadAllAvailable, ReadMaxFiles, ReadMaxRows, SupportsTriggerAvailableNow

    _KNOWS_TRIGGER = True
except ImportError:  # before Spark 4.2
    SupportsTriggerAvailableNow, _KNOWS_TRIGGER = object, False

Offset = dict[str, Any]


@dataclass(frozen=True)
class Bound:
    """The most that a micro-batch holds, unless a single transaction has more."""

    steps: float = inf
    rows: float = inf

    def last_of(self, steps: Iterable[Step]) -> Step | None:
        """Returns the step with which a micro-batch ends."""
        whole, step, rows = None, None, 0
        for count, step in enumerate(steps, 1):
            rows += step["rows"]
            if whole and (count > self.steps or rows > self.rows):
                return whole
            if not step.get("continues"):
                whole = step
        return step

    def share_of(self, parts: int, rows: int) -> int:
        """Returns how many parts of a backfill go into a micro-batch."""
        return parts if rows <= self.rows else max(int(self.rows * parts // rows), 1)


_UNBOUNDED = Bound()


def _origin(start: Offset, end: Offset) -> str:
    """Returns the position after which a micro-batch has its steps."""
    # An older checkpoint has no origin. Its first micro-batch goes from the option start to the cursor.
    chosen = end["cursor"] if start.get("start") == "latest" else start.get("start")
    return str(start.get("cursor") or end.get("origin") or chosen)


class StreamReader(Reader, DataSourceStreamReader, SupportsTriggerAvailableNow):
    def __init__(self, options: Options, feed: pa.Schema) -> None:
        super().__init__(options, feed)
        self._bound = Bound(options.max_steps or inf, options.max_rows or inf)
        if options.net or options.unpaired:
            raise invalid("a stream takes neither of the options net and unpaired: leave them out, or use spark.read")
        if options.end not in (None, "current", "never"):
            raise invalid(f"a stream cannot end at {options.end!r}: give current or never, or use spark.read")
        if self._bound != _UNBOUNDED and not options.end and not _KNOWS_TRIGGER:
            raise invalid(
                "before Spark 4.2, availableNow stops after one micro-batch, so a bound would leave changes unread: set the option end to "
                "never for a query that keeps running, or to current and call processAllAvailable() in place of availableNow"
            )
        self._stops = options.end == "current"
        # The head that a run which stops has found, and the end of the newest micro-batch.
        self._target: str | None = None
        self._at = self.initialOffset()

    def initialOffset(self) -> Offset:
        return {"start": self._options.start or "current"}

    def prepareForTriggerAvailableNow(self) -> None:
        self._stops = True

    def getDefaultReadLimit(self) -> object:
        """Spark hands it back to latestOffset, unless the trigger asks for everything at once."""
        if self._options.max_rows:
            return ReadMaxRows(self._options.max_rows)
        return ReadMaxFiles(self._options.max_steps) if self._options.max_steps else ReadAllAvailable()

    def latestOffset(self, start: Offset | None = None, limit: object = None) -> Offset:
        """Spark 4.1 passes no arguments. When it resumes a query, it first calls partitions with the newest offset at both ends."""
        bound = _UNBOUNDED if limit is not None and isinstance(limit, ReadAllAvailable) else self._bound
        self._at = self._next(start or self._at, bound)
        return self._at

    def _next(self, start: Offset, bound: Bound) -> Offset:
        end = self._first(start["start"], bound) if "start" in start else {"cursor": start["cursor"]}
        if self._stops and not self._target:
            # Only now, so that the target cannot lie before a start that has just been found.
            self._target = self._first_line("latest")["cursor"]
        backfill = end.get("backfill") or start.get("backfill")
        if backfill and backfill["done"] < backfill["parts"]:
            done = backfill["done"] + bound.share_of(backfill["parts"], backfill["rows"])
            end["backfill"] = backfill | {"done": min(done, backfill["parts"])}
            if bound != _UNBOUNDED:
                return end
        with closing(self._options.command.steps({"from": end["cursor"], "to": self._target})) as steps:
            if last := bound.last_of(steps):
                # A reset that makes no snapshot shows only here, and not between two cursors.
                check_step(last)
                return end | {"cursor": last["cursor"]}
        # Spark sees that nothing is new only if it gets the same text back.
        return start if end.keys() == {"cursor"} else end

    def _first(self, start: str, bound: Bound) -> Offset:
        """Returns the offset before a query's first row."""
        line = self._first_line(start)
        offset = {"cursor": line["cursor"], "origin": line["cursor"]}
        if line["step"] == "total":
            return offset
        check_step(line)
        if line["step"] != "backfill":
            raise invalid(f"a stream cannot start at {start!r}: give a commit event's cursor, or a snapshot ID")
        batches = max(ceil(line["rows"] / bound.rows), 1)
        parts = min(batches * ceil(self._part_count(line, line["bytes"]) / batches), MAX_PARTS)
        return offset | {"backfill": {"snapshot_id": line["snapshot_id"], "rows": line["rows"], "parts": parts, "done": 0}}

    def _first_line(self, position: str) -> Step:
        """Returns the backfill that a position starts with, or else the total of no steps. Either has the cursor after it."""
        with closing(self._options.command.dry_run({"from": position, "to": None if position == "earliest" else position})) as lines:
            return next(lines)

    def partitions(self, start: Offset, end: Offset) -> list[Task]:
        command, self._at = self._options.command, end
        if start == end:
            return []
        if "origin" in end and "start" not in start:
            advice = "turn spark.sql.streaming.triggerAvailableNowWrapper.enabled off, and remove the checkpoint's newest offsets file"
            raise Error(f"Spark asked for an offset before it said where the query was: {advice}", "UNSUPPORTED")
        if not command.schema().field("after").equals(self._feed.field("after"), check_metadata=True):
            advice = "load the stream again, and start it on the same checkpoint"
            raise Error(f"the schema of {command.table!r} has changed within the stream: {advice}", "UNSUPPORTED")
        # Within a backfill there are no steps, but feedd still checks the cursor against the table and the options.
        *steps, total = command.dry_run({"from": _origin(start, end), "to": end["cursor"]})
        # A cursor keeps to its columns through renames, but tasks look the names up anew.
        if total["view"] != self._first_line("latest")["view"]:
            cause = "a name in the option columns, filter or key has passed to another column since the stream began"
            raise Error(f"{cause}: give the first column's new name, or empty the copy and use a new checkpoint", "UNSUPPORTED")
        if not (backfill := end.get("backfill")):
            return self._tasks(steps)
        numbers = range(start.get("backfill", {}).get("done", 0), backfill["done"])
        parts = [Part(None, backfill["snapshot_id"], 0, f"{i}/{backfill['parts']}") for i in numbers]
        return [Task([part]) for part in parts] + self._tasks(steps, ordinal=1)
