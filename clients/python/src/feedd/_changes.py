"""A table's changes as an Arrow stream, with no server."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from feedd._arguments import Position, position_text
from feedd._binary import Command, catalog_config, name_list
from feedd._conform import Conformer
from feedd._errors import Error


def changes(
    table: str | os.PathLike[str],
    start: Position = None,
    end: Position = None,
    *,
    net: bool = False,
    catalog: Any = None,
    properties: Mapping[str, object] | None = None,
    branch: str | None = None,
    key: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    filter: str | None = None,
    relocate: Mapping[str, str] | None = None,
    part: tuple[int, int] | str | None = None,
    memory: str | None = None,
    threads: int | None = None,
) -> pa.RecordBatchReader:
    """Returns the changes after `start`, up to and with `end`, as rows of `op`, `snapshot_id`, `before` and `after`.

    `table` is a folder, a URL, or a name in `catalog`, which is a URI, a name in `.pyiceberg.yaml` or a PyIceberg catalog.
    `properties` are PyIceberg's. The other arguments are the flags of `feedd changes`.
    All rows have the schema of the range's end. The stream can be read once, and raises `feedd.Error` if it is not whole.
    """
    shared = {
        "branch": branch,
        "key": name_list(key),
        "columns": name_list(columns),
        "filter": filter,
        "relocate": [f"{old}={new}" for old, new in (relocate or {}).items()],
        "memory": memory,
        "threads": threads,
    }
    command = Command(os.fspath(table), catalog_config(catalog, properties), shared)
    schema = command.schema(position_text(end))
    conformer = Conformer(schema)
    part_text = part if part is None or isinstance(part, str) else "/".join(map(str, part))
    flags = {"from": position_text(start), "to": position_text(end), "net": net, "part": part_text}

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in command.batches(flags):
            yield pa.RecordBatch.from_arrays([conformer.array(batch[field.name], field) for field in schema], schema=schema)
        # The head was found only now, and its new columns would be left out.
        if end is None and not command.schema().equals(schema, check_metadata=True):
            raise Error(f"the schema of {command.table!r} has changed since the call: call again, or give an end", "UNSUPPORTED")

    return pa.RecordBatchReader.from_batches(schema, batches())
