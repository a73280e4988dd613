"""Subjects and cursors, as docs/nats.md and the server spell them."""

import re
from base64 import urlsafe_b64decode
from dataclasses import dataclass

from feedd._errors import Error

_ESCAPED = re.compile("[^A-Za-z0-9_\\-\u00c0-\u052f\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3]")
_KINDS = ("unknown", "commit", "backfill", "rollback", "net", "reset")
_VERSION, _TAIL = "fc1_", 12
_HAS_FROM, _HAS_TO, _HAS_LOCATORS = 1, 2, 32


def subject_of(prefix: str, table: str) -> str:
    """Returns the tokens that start all of a table's subjects."""
    namespace, dot, name = table.rpartition(".")
    return f"{prefix}.{_escape(namespace) if dot else '_'}.{_escape(name)}"


def _escape(text: str) -> str:
    return {"": "%", "_": "%5F"}.get(text) or _ESCAPED.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


@dataclass(frozen=True)
class Ends:
    """What a cursor says of its step."""

    kind: str
    from_snapshot_id: int | None
    snapshot_id: int | None


def step_of(cursor: str) -> str:
    """Returns the part that all cursors of a step share."""
    return cursor[:-_TAIL]


def is_inside(cursor: str) -> bool:
    """Whether a reader at the cursor has part of its step."""
    place = int.from_bytes(urlsafe_b64decode(cursor[-_TAIL:])[:5], "little")
    return place > 0 and not place & 1


def ends_of(cursor: str) -> Ends:
    if not cursor.startswith(_VERSION):
        raise Error("the stream has cursors of a version that this client does not know: upgrade the client", "UNSUPPORTED")
    step = urlsafe_b64decode(step_of(cursor).removeprefix(_VERSION) + "==")
    # After the flags and the kind come the table, the view and the schema's ID.
    flags, at = step[0], _varint(step, 26)[1]
    ids: list[int | None] = []
    for flag in _HAS_FROM, _HAS_TO:
        ids.append(int.from_bytes(step[at : at + 8], "little", signed=True) if flags & flag else None)
        at += 8 if flags & flag else 0
        if flags & flag and flags & _HAS_LOCATORS:
            at = sum(_varint(step, at))
    return Ends(_KINDS[step[1]] if step[1] < len(_KINDS) else _KINDS[0], ids[0], ids[1])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns a number, and where it ends."""
    end = next(i for i in range(at, len(data)) if data[i] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[at:end])), end
