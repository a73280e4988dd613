"""Turns Arrow arrays into Python values, a column at a time.

The values are those of `to_pylist`, which is several times slower wherever it makes an Arrow scalar of each.
Every loop here runs inside the interpreter's own C code.
"""

from collections import deque
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from itertools import repeat
from operator import add, mul, setitem
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MEMORY_FORMATS: dict[pa.DataType, Any] = {pa.int32(): "i", pa.int64(): "q", pa.float32(): "f", pa.float64(): "d"}
_DAY, _MICROSECOND = timedelta(days=1), timedelta(microseconds=1)


def to_python(array: pa.Array) -> list[Any]:
    """Returns the array's values, with None for a null."""
    if array.null_count == len(array):
        return [None] * len(array)
    if not array.null_count:
        return _present(array)
    values: list[Any] = [None] * len(array)
    valid = array.is_valid()
    places = _present(pc.indices_nonzero(valid).cast(pa.int64()))
    _run(map(setitem, repeat(values), places, _present(array.filter(valid))))
    return values


def _present(array: pa.Array) -> list[Any]:
    """Converts an array that is not empty and has no nulls."""
    kind = array.type
    if pa.types.is_struct(kind):
        return _dicts(array)
    if pa.types.is_map(kind):
        entries = _entries(array)
        return _lists(array, list(zip(to_python(entries.field(0)), to_python(entries.field(1)), strict=True)))
    if pa.types.is_list(kind):
        return _lists(array, to_python(_entries(array)))
    if pa.types.is_dictionary(kind):
        return list(map(to_python(array.dictionary).__getitem__, _present(array.indices.cast(pa.int32()))))
    if kind in _MEMORY_FORMATS:
        start, size = array.offset * kind.byte_width, len(array) * kind.byte_width
        return memoryview(array.buffers()[1])[start : start + size].cast(_MEMORY_FORMATS[kind]).tolist()
    if pa.types.is_boolean(kind):
        return list(map(bool, _present(array.cast(pa.int32()))))
    if pa.types.is_string(kind):
        return _strings(array)
    if pa.types.is_decimal(kind):
        return list(map(Decimal, _strings(array.cast(pa.string()))))
    if pa.types.is_date32(kind):
        return _since_epoch(kind, array.view(pa.int32()), _DAY)
    if pa.types.is_timestamp(kind) and kind.unit == "us" and kind.tz in (None, "UTC"):
        return _since_epoch(kind, array.view(pa.int64()), _MICROSECOND)
    return list(array.to_pylist())


def _dicts(array: pa.StructArray) -> list[dict[str, Any]]:
    names = [field.name for field in array.type]
    rows: list[dict[str, Any]] = list(map(dict.copy, repeat(dict.fromkeys(names), len(array))))
    for name, column in zip(names, array.flatten(), strict=True):
        _run(map(setitem, rows, repeat(name), to_python(column)))
    return rows


def _entries(array: pa.ListArray) -> pa.Array:
    offsets = array.offsets
    return array.values[offsets[0].as_py() : offsets[-1].as_py()]


def _lists(array: pa.ListArray, entries: list[Any]) -> list[list[Any]]:
    offsets = _present(pc.subtract(array.offsets, array.offsets[0]))
    return list(map(entries.__getitem__, map(slice, offsets, offsets[1:])))


def _strings(array: pa.StringArray) -> list[str]:
    """Decodes all the text at once, and splits it again, unless a value holds the separator."""
    whole = pa.ListArray.from_arrays(pa.array([0, len(array)], pa.int32()), array)
    values: list[str] = pc.binary_join(whole, "\0")[0].as_py().split("\0")
    return values if len(values) == len(array) else list(array.to_pylist())


def _since_epoch(kind: pa.DataType, counts: pa.Array, unit: timedelta) -> list[Any]:
    return list(map(add, repeat(pa.scalar(0, kind).as_py()), map(mul, repeat(unit), _present(counts))))


def _run(calls: Iterable[None]) -> None:
    deque(calls, maxlen=0)
