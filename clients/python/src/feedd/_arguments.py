"""Arguments that every way of reading takes: positions, and lists of names."""

from collections.abc import Sequence
from datetime import datetime

from feedd._errors import Error
from feedd._events import Mark

Position = str | int | datetime | Mark | None


def zoned(time: datetime) -> datetime:
    if time.utcoffset() is None:
        raise Error(f"the time {time} has no zone: give it one, such as timezone.utc", "INVALID_ARGUMENT")
    return time


def position_text(position: Position) -> str | int | None:
    """Returns a position as a flag or a JSON request takes it."""
    if isinstance(position, Mark):
        return position.cursor
    return "time:" + zoned(position).isoformat() if isinstance(position, datetime) else position


def names_of(names: Sequence[str]) -> list[str]:
    """A string is a sequence of letters, which is never what was meant."""
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else list(names)
