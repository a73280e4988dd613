"""Turns feedd's Arrow batches into the rows of Spark's changelog view."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from feedd._conform import Conformer, field_id, iceberg_fields
from feedd._errors import Error

CHANGE_TYPE = "_change_type"
_ADDED = [pa.field(CHANGE_TYPE, pa.string()), pa.field("_change_ordinal", pa.int32()), pa.field("_commit_snapshot_id", pa.int64())]
# The mark by which PySpark knows a variant.
_VARIANT = pa.struct([pa.field("value", pa.binary(), False), pa.field("metadata", pa.binary(), False, {"variant": "true"})])


def reset_error(snapshot: str) -> Error:
    cause = f"the table's earlier rows do not fit the schema of snapshot {snapshot}, and a changelog cannot say so"
    return Error(f"{cause}: empty the copy, and read it anew with start=current", "UNSUPPORTED")


class Rows:
    """The columns of a DataFrame, given the schema of a feed."""

    def __init__(self, feed: pa.Schema) -> None:
        self._fields, self._conformer = iceberg_fields(feed), Conformer(feed)
        columns = [self._for_spark(field, field.name) for field in feed.field("after").type]
        if taken := {field.name.lower() for field in columns} & {field.name for field in _ADDED}:
            raise Error(f"the table has a column {min(taken)!r} of its own: leave it out with the option columns", "UNSUPPORTED")
        self._row = pa.field("row", pa.struct(columns))
        self.names = [field.name for field in columns]
        self.schema = pa.schema(columns + _ADDED)

    def _for_spark(self, field: pa.Field, column: str) -> pa.Field:
        kind, iceberg = field.type, self._fields[field_id(field)]["type"]
        if iceberg in ("time", "timestamp_ns", "timestamptz_ns"):
            raise Error(
                f"column {column!r} holds the type {iceberg}, which Spark lacks: leave it out with the option columns", "UNSUPPORTED"
            )
        if iceberg == "variant":
            kind = _VARIANT
        elif iceberg == "uuid":
            kind = pa.string()
        elif pa.types.is_fixed_size_binary(kind):
            kind = pa.binary()
        elif pa.types.is_struct(kind):
            kind = pa.struct([self._for_spark(part, column) for part in kind])
        elif pa.types.is_map(kind):
            kind = pa.map_(self._for_spark(kind.key_field, column), self._for_spark(kind.item_field, column))
        elif pa.types.is_list(kind):
            kind = pa.list_(self._for_spark(kind.value_field, column))
        return field.with_type(kind)

    def of(self, batch: pa.RecordBatch, ordinal: int, snapshot: str, *, updates: bool) -> Iterator[pa.RecordBatch]:
        """Yields a batch's old rows, and then its new ones."""
        if pc.any(pc.equal(batch["op"], "truncate")).as_py():
            raise reset_error(snapshot)
        for image, alone, paired in (("before", "DELETE", "UPDATE_BEFORE"), ("after", "INSERT", "UPDATE_AFTER")):
            rows, ops = batch[image], batch["op"]
            if rows.null_count == len(rows):
                continue
            if set(map(field_id, rows.type)) != set(map(field_id, self._row.type)):
                raise Error("a column's name has passed to another column since the table was loaded: load it again", "UNSUPPORTED")
            if rows.null_count:
                rows, ops = rows.drop_null(), ops.filter(rows.is_valid())
            kinds = pc.if_else(pc.equal(ops, "update"), paired if updates else alone, alone)
            numbers = [
                pa.repeat(pa.scalar(value, field.type), len(rows))
                for value, field in zip((ordinal, int(snapshot or 0)), _ADDED[1:], strict=True)
            ]
            yield pa.RecordBatch.from_arrays([*self._conformer.array(rows, self._row).flatten(), kinds, *numbers], schema=self.schema)
