"""Brings the rows of every step to one schema, by field ID, since an engine takes only one."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from feedd._errors import Error


def field_id(field: pa.Field) -> int | None:
    text = (field.metadata or {}).get(b"PARQUET:field_id")
    return int(text) if text else None


def iceberg_fields(schema: pa.Schema) -> dict[int | None, dict[str, Any]]:
    """Returns the Iceberg fields of a feed's Arrow schema at every depth, by ID."""

    def walk(kind: Any) -> Iterator[dict[str, Any]]:
        if isinstance(kind, dict):
            parts = [{"id": kind[f"{part}-id"], "type": kind[part]} for part in ("element", "key", "value") if part in kind]
            for field in kind.get("fields") or parts:
                yield field
                yield from walk(field["type"])

    return {field["id"]: field for field in walk(json.loads(schema.metadata[b"feedd.schema"]))}


class Conformer:
    """Renames, widens, adds and drops fields. A field that a step lacks takes its initial default, or null."""

    def __init__(self, schema: pa.Schema) -> None:
        self._fields = iceberg_fields(schema)

    def array(self, array: pa.Array, target: pa.Field) -> pa.Array:
        kind = target.type
        if array.type.equals(kind, check_metadata=True):
            return array
        if pa.types.is_null(array.type):
            return pa.nulls(len(array), kind)
        if pa.types.is_struct(kind) and pa.types.is_struct(array.type):
            held = {field_id(field) or field.name: array.field(i) for i, field in enumerate(array.type)}
            parts = [self._member(held.get(field_id(field) or field.name), field, len(array)) for field in kind]
            return pa.StructArray.from_arrays(parts, fields=list(kind), mask=array.is_null())
        if pa.types.is_map(kind) and pa.types.is_map(array.type):
            array = pa.concat_arrays([array])  # from_arrays takes no mask with the offsets of a slice
            keys, items = self.array(array.keys, kind.key_field), self.array(array.items, kind.item_field)
            return pa.MapArray.from_arrays(array.offsets, keys, items, type=kind, mask=array.is_null())
        if pa.types.is_list(kind) and pa.types.is_list(array.type):
            array = pa.concat_arrays([array])
            return pa.ListArray.from_arrays(array.offsets, self.array(array.values, kind.value_field), type=kind, mask=array.is_null())
        if array.type == pa.binary(16) and kind == pa.string():
            return pa.array([value and str(uuid.UUID(bytes=value)) for value in array.to_pylist()], kind)
        # Arrow's cast would round these, and not say so.
        if (array.type, kind) != (pa.float64(), pa.float32()) and not (pa.types.is_timestamp(array.type) and pa.types.is_date(kind)):
            with contextlib.suppress(pa.ArrowException):
                return array.cast(kind)
        raise _unfit(target, f"was {array.type} in part of the range")

    def _member(self, array: pa.Array | None, target: pa.Field, length: int) -> pa.Array:
        if array is not None:
            return self.array(array, target)
        field = self._fields.get(field_id(target), {})
        default = field.get("initial-default")
        if default is None:
            return pa.nulls(length, target.type)
        if pa.types.is_struct(target.type) and default == {}:
            return pa.StructArray.from_arrays([self._member(None, part, length) for part in target.type], fields=list(target.type))
        try:
            if pa.types.is_binary(target.type) or pa.types.is_fixed_size_binary(target.type):
                default = bytes.fromhex(default.replace("-", ""))
            elif pa.types.is_time(target.type):
                default = pa.scalar(f"1970-01-01T{default}").cast(pa.timestamp("us")).as_py().time()
            return pa.repeat(pa.scalar(default).cast(target.type, safe=not pa.types.is_floating(target.type)), length)
        except (pa.ArrowException, ValueError):
            raise _unfit(target, "was added within the range, with a default that Arrow cannot read") from None


def _unfit(field: pa.Field, why: str) -> Error:
    return Error(f"column {field.name!r} {why}: read the commits before and after that change apart", "UNSUPPORTED")
