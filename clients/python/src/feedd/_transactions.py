"""Joins the changes of a transaction's steps."""

from typing import Any

import pyarrow as pa


def net(parts: list[pa.Table]) -> pa.Table:
    """Returns the changes of consecutive steps as those of one: deletes come first, and no row is removed that an earlier step added."""
    changes = pa.concat_tables(parts)
    first_adding = next((i for i, part in enumerate(parts) if part["after"].null_count < part.num_rows), len(parts))
    if all(part["before"].null_count == part.num_rows for part in parts[first_adding + 1 :]):
        return changes
    olds, news = _keys(changes["before"]), _keys(changes["after"])
    # For each change that stays, the change whose old row it has.
    origins: dict[int, int] = {}
    added: dict[str, list[int]] = {}
    for row, (old, new) in enumerate(zip(olds, news, strict=True)):
        origins[row] = origins.pop(added[old].pop()) if old is not None and added.get(old) else row
        if new is not None:
            added.setdefault(new, []).append(row)
    rows = sorted((row for row, origin in origins.items() if olds[origin] != news[row]), key=lambda row: news[row] is not None)
    ops = ["delete" if news[row] is None else "insert" if olds[origins[row]] is None else "update" for row in rows]
    joined = changes.take(pa.array(rows, pa.int64()))
    for name, column in (
        ("op", pa.array(ops, pa.string()).cast(changes["op"].type)),
        ("before", changes["before"].take(pa.array([origins[row] for row in rows], pa.int64()))),
    ):
        joined = joined.set_column(joined.schema.get_field_index(name), joined.schema.field(name), column)
    return joined


def _keys(images: pa.ChunkedArray) -> list[str | None]:
    """Equal rows have equal keys."""
    plain = _plain_type(images.type)
    return [None if row is None else repr(_ordered(row)) for chunk in images.chunks for row in chunk.view(plain).to_pylist()]


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Returns a type of the same layout, all of whose values Python can hold."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _plain_type(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_plain_type(kind.value_type))
    if pa.types.is_temporal(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return pa.binary() if pa.types.is_string(kind) else kind


def _ordered(value: Any) -> Any:
    """Sorts the entries of maps, which come as lists of pairs."""
    if isinstance(value, dict):
        return [_ordered(field) for field in value.values()]
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return sorted(repr(_ordered(entry)) for entry in value)
    return [_ordered(item) for item in value] if isinstance(value, list | tuple) else value
