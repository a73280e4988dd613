"""Reads the schemas and rows of the JSON feed."""

import json
from base64 import b64decode
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pyarrow as pa

from feedd._types import arrow_schema
from feedd.v1 import schema_pb2

Json = Any
_Convert = Callable[[Json], Any]

_OP = pa.dictionary(pa.int8(), pa.string())
_EPOCH, _DAYS_IN_400_YEARS = date(1970, 1, 1).toordinal(), 146_097


def read_schema(schema: Json) -> schema_pb2.Schema:
    fields = map(_read_field, schema["fields"])
    return schema_pb2.Schema(id=schema["schema-id"], fields=fields, identifier_field_ids=schema.get("identifier-field-ids"))


def _read_field(field: Json) -> schema_pb2.Field:
    kind = field["type"]
    parts: list[Json] = []
    if isinstance(kind, dict):
        parts = kind.get("fields") or [
            {"id": kind[f"{name}-id"], "name": name, "type": kind[name], "required": kind.get(f"{name}-required", True)}
            for name in ("element", "key", "value")
            if name in kind
        ]
        kind = kind["type"]
    initial, write = (
        json.dumps(field[name], ensure_ascii=False, separators=(",", ":")) if name in field else ""
        for name in ("initial-default", "write-default")
    )
    return schema_pb2.Field(
        id=field["id"],
        name=field["name"],
        type=kind,
        fields=map(_read_field, parts),
        required=field["required"],
        doc=field.get("doc"),
        initial_default_json=initial,
        write_default_json=write,
    )


class Rows:
    """Makes batches of the row changes of one schema, in the types that Arrow messages have. A variant stays JSON text."""

    def __init__(self, schema: schema_pb2.Schema) -> None:
        image = schema_pb2.Field(type="struct", fields=schema.fields)
        self._convert = _converter(image) or (lambda row: row)
        _variants_to_text(image)
        self._type = pa.struct(list(arrow_schema(schema_pb2.Schema(fields=image.fields))))

    def batch(self, lines: list[Json], snapshot_id: int | None) -> pa.RecordBatch:
        ops, ids = pa.array([line["op"] for line in lines]).cast(_OP), pa.repeat(pa.scalar(snapshot_id, pa.int64()), len(lines))
        before, after = (pa.array([self._convert(line[image]) for line in lines], self._type) for image in ("before", "after"))
        return pa.RecordBatch.from_arrays([ops, ids, before, after], ["op", "snapshot_id", "before", "after"])


def _variants_to_text(field: schema_pb2.Field) -> None:
    if field.type == "variant":
        field.type = "string"
    for part in field.fields:
        _variants_to_text(part)


def _converter(field: schema_pb2.Field) -> _Convert | None:
    """Returns None where pyarrow takes the JSON value as it is."""
    parts = [_converter(part) for part in field.fields]
    kind = field.type.partition("(")[0].partition("[")[0]
    if kind == "map":
        convert = _map(*(part or (lambda value: value) for part in parts))
    elif kind == "list" and (element := parts[0]):
        convert = _list(element)
    elif kind == "struct" and any(parts):
        convert = _struct([(member.name, part) for member, part in zip(field.fields, parts, strict=True) if part])
    elif kind in _SCALARS:
        convert = _SCALARS[kind]
    else:
        return None
    return lambda value: None if value is None else convert(value)


def _map(key: _Convert, value: _Convert) -> _Convert:
    def convert(entries: Json) -> list[tuple[Any, Any]]:
        pairs = entries.items() if isinstance(entries, dict) else [(entry["key"], entry["value"]) for entry in entries]
        return [(key(name), value(item)) for name, item in pairs]

    return convert


def _list(element: _Convert) -> _Convert:
    return lambda elements: list(map(element, elements))


def _struct(members: list[tuple[str, _Convert]]) -> _Convert:
    return lambda row: row | {name: convert(row[name]) for name, convert in members}


@lru_cache(maxsize=4096)
def _days(text: str) -> int:
    """Takes any year, which `date` does not."""
    year, month, day = map(int, text.rsplit("-", 2))
    cycles, year = divmod(year - 1, 400)
    return date(year + 1, month, day).toordinal() + cycles * _DAYS_IN_400_YEARS - _EPOCH


def _ticks(text: str) -> int:
    """Counts a time, or a timestamp, in the unit of its last digit."""
    day, _, clock = text.removesuffix("Z").rpartition("T")
    seconds = (_days(day) * 86_400 if day else 0) + int(clock[:2]) * 3600 + int(clock[3:5]) * 60 + int(clock[6:8])
    return int(seconds * 10 ** len(clock[9:])) + int(clock[9:])


_SCALARS: dict[str, _Convert] = {
    "float": float,
    "double": float,
    "decimal": Decimal,
    "date": _days,
    "uuid": lambda text: bytes.fromhex(text.replace("-", "")),
    "variant": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    **dict.fromkeys(("time", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"), _ticks),
    **dict.fromkeys(("binary", "fixed", "geometry", "geography"), b64decode),
}
