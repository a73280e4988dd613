"""A transaction's steps are joined."""

from typing import Any

import pyarrow as pa

from feedd._events import Counts, Event, Gatherer, Mark, StepInfo
from feedd.v1 import schema_pb2

ROW = pa.struct([("n", pa.int64()), ("day", pa.date32()), ("tags", pa.map_(pa.string(), pa.float64()))])


def step(number: int, changes: list[tuple[int | None, int | None]], continues: bool) -> list[Event]:
    def images(side: int) -> Any:
        tags = [("a", float("nan")), ("b", 1.0)][:: 1 - 2 * side]
        return pa.array([None if pair[side] is None else {"n": pair[side], "day": 9_000_000, "tags": tags} for pair in changes], ROW)

    ops = ["insert" if old is None else "delete" if new is None else "update" for old, new in changes]
    op = pa.array(ops).cast(pa.dictionary(pa.int8(), pa.string()))
    batch = pa.record_batch({"op": op, "before": images(0), "after": images(1)})
    info, mark = StepInfo("t", "commit", number - 1, number, None, "", (), schema_pb2.Schema()), Mark(str(number))
    counts = Counts(ops.count("insert"), ops.count("update"), ops.count("delete"), 0)
    return [Event("rows", info, mark, batch=batch), Event("commit", info, mark, counts=counts, continues=continues)]


def test_a_row_that_comes_and_goes_within_one_is_left_out() -> None:
    gatherer = Gatherer()
    events = step(1, [(None, 1), (None, 2), (7, 8)], True) + step(2, [(1, None), (8, None), (9, None), (2, 3)], False)
    (whole,) = (found for event in events if (found := gatherer.add(event)))
    assert (whole.removed["n"].to_pylist(), whole.added["n"].to_pylist()) == ([7, 9], [3])
    assert (whole.info.from_snapshot_id, whole.info.snapshot_id, whole.mark.cursor) == (0, 2, "2")
    assert gatherer.rest() is None


def test_a_range_may_end_within_one() -> None:
    gatherer = Gatherer()
    assert [gatherer.add(event) for event in step(1, [(None, 1)], True)] == [None, None]
    rest = gatherer.rest()
    assert rest is not None
    assert (rest.added["n"].to_pylist(), rest.continues) == ([1], True)
