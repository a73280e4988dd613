"""The conversion of batches, against pyarrow's own."""

from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pytest

from feedd._values import to_python

POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
MOMENTS = [0, -1, 1_767_225_600_000_003, -62_135_596_800_000_000, 253_402_300_799_999_999]
CASES: list[tuple[pa.DataType, list[Any]]] = [
    (pa.bool_(), [True, False, True]),
    (pa.int32(), [-(2**31), 0, 2**31 - 1]),
    (pa.int64(), [-(2**63), 0, 2**63 - 1]),
    (pa.float32(), [0.1, -0.0, float("nan")]),
    (pa.float64(), [0.1, -0.0, float("inf")]),
    (pa.decimal128(38, 10), [Decimal("-0.0000000001"), Decimal(0), Decimal("9" * 28 + "." + "9" * 10)]),
    (pa.date32(), [date.min, date(2026, 3, 3), date.max]),
    (pa.time64("us"), [time.min, time.max]),
    (pa.timestamp("us"), MOMENTS),
    (pa.timestamp("us", "UTC"), MOMENTS),
    (pa.timestamp("ns", "UTC"), [datetime(2026, 3, 3, tzinfo=timezone.utc)]),
    (pa.string(), ["", "größe 😀", "a\0b", "", "last"]),
    (pa.binary(), [b"", b"\xff"]),
    (pa.dictionary(pa.int8(), pa.string()), ["insert", "delete", "insert"]),
    (pa.struct([]), [{}, {}]),
    (POINT, [{"x": 1, "tags": ["a", None]}, {"x": None, "tags": []}, {"x": 3, "tags": None}]),
    (pa.list_(POINT), [[{"x": 1, "tags": ["a"]}, None], [], [{"x": 2, "tags": None}]]),
    (pa.map_(pa.string(), pa.list_(pa.int64())), [[("a", [1]), ("b", None)], [], [("c", [])]]),
]


@pytest.mark.parametrize(("kind", "values"), CASES, ids=str)
def test_every_slice_has_pyarrows_values(kind: pa.DataType, values: list[Any]) -> None:
    array = pa.array([*values, None, None, *values], kind)
    for start in range(len(array)):
        for end in range(start, len(array) + 1):
            assert repr(to_python(array[start:end])) == repr(array[start:end].to_pylist())


@pytest.mark.parametrize("array", [pa.array([2**31 - 1], pa.date32()), pa.array([2**63 - 1], pa.timestamp("us"))])
def test_a_value_that_python_cannot_hold_raises(array: pa.Array) -> None:
    with pytest.raises(OverflowError):
        to_python(array)
