"""One pass over a table's messages."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace

from nats.aio.client import Client as Connection

from feedd._arguments import Position as Start
from feedd._arguments import names_of, position_text
from feedd._errors import UNAVAILABLE, Error, Retrier, UnreachableError
from feedd._events import Event, Mark
from feedd._loops import AsyncLoops
from feedd.natsfeed._decoder import Decoder, HoleError, Position
from feedd.natsfeed._jetstream import Consumer, JetStream
from feedd.natsfeed._json import Json
from feedd.natsfeed._wire import is_inside, subject_of

_START_TIMEOUT = 30
_log = logging.getLogger("feedd")


def subscribe(
    connection: Connection,
    table: str,
    *,
    after: str | None = None,
    start: Start = None,
    branch: str = "",
    key: Sequence[str] = (),
    columns: Sequence[str] = (),
    exclude_columns: Sequence[str] = (),
    filter: str = "",
    ops: Sequence[str] = (),
    upsert: bool | None = None,
    catch_up: bool | None = None,
    reset_on_lost_history: bool | None = None,
    refill: bool = True,
    prefix: str = "feedd",
    domain: str = "",
) -> "Stream":
    """Returns the stream of a table's changes. Nothing is sent until it is iterated.

    `after` is what `Stream.position` gave an earlier reader with the same options. It wins over `start`.
    With `start`, or any option of `Client.subscribe`, the reader asks feedd for a stream of its own. Otherwise it reads
    the table's shared stream, and asks for its own only if that lacks messages which it needs, and `refill` allows.
    """
    lists = {"key": key, "columns": columns, "exclude_columns": exclude_columns, "ops": ops}
    flags = {"upsert": upsert, "catch_up": catch_up, "reset_on_lost_history": reset_on_lost_history}
    asked: dict[str, Json] = (
        {"from": position_text(start), "branch": branch, "filter": filter} | {name: names_of(one) for name, one in lists.items()} | flags
    )
    request = {name: value for name, value in asked.items() if value not in (None, "", [])}
    try:
        at = Position(**json.loads(after)) if after else Position("")
    except (ValueError, TypeError):
        raise Error("the position is damaged: pass the text that Stream.position gave", "BAD_CURSOR") from None
    return Stream(JetStream(connection, domain), prefix, table, at, request, refill)


class _GapError(Exception):
    """The stream does not hold what follows the reader's position."""


class Stream(AsyncLoops):
    """Iterating yields each event once and in order, through reconnections. It never skips: it refills, or raises `Error`."""

    def __init__(self, js: JetStream, prefix: str, table: str, at: Position, request: dict[str, Json], refill: bool) -> None:
        super().__init__()
        self._js, self._prefix, self._table, self._at, self._request, self._refill = js, prefix, table, at, request, refill
        self._retrier = Retrier("NATS", None, reached=False)

    def position(self, mark: Mark) -> str:
        """Returns the text from which a later reader goes on after the mark."""
        return json.dumps(asdict(mark))

    async def __aiter__(self) -> AsyncGenerator[Event, None]:
        needs_own = bool(self._request) and not self._at.own
        while True:
            try:
                if needs_own:
                    await self._start_own()
                needs_own = False
                async with aclosing(self._read()) as events:
                    async for event in events:
                        yield event
            except _GapError:
                needs_own = True
            except Error as error:
                await asyncio.sleep(self._retrier.pause_after(error))

    async def _read(self) -> AsyncGenerator[Event, None]:
        """Reads the stream as it is now, until something calls for a new look at it."""
        at, stem = self._at, subject_of(self._at.own or self._prefix, self._table)
        info = await self._js.find(stem + ".commit")
        if info is None and at.own:
            raise _GapError
        if info is None:
            advice = "check the table's name and the prefix, and that feedd publishes it"
            raise Error(f"no NATS stream carries {stem}.>: {advice}", UNAVAILABLE if self._retrier.reached else "NOT_FOUND")
        self._retrier.reached = True
        name, first = info["config"]["name"], info["state"]["first_seq"]
        # Another incarnation follows on from the old one only if it starts by truncating.
        needs_reset = name != at.stream and bool(at.cursor)
        if name != at.stream:
            reset = await self._js.call(f"STREAM.MSG.GET.{name}", {"last_by_subj": stem + ".truncate"}) if first > 1 else None
            at = replace(at, stream=name, sequence=reset["message"]["seq"] - 1 if reset else 0)
        if first > at.sequence + 1:
            raise _GapError
        # What is acknowledged may be purged, and a new consumer needs every part of an event that is not whole yet.
        decoder, done = Decoder(self._table, at), at.sequence
        async with self._js.consume(name, at.sequence) as consumer:
            while True:
                await consumer.acknowledge(done)
                if not (messages := await consumer.next()):
                    await self._check_quiet(name, consumer, done, decoder.last)
                self._retrier.succeeded()
                try:
                    for event in decoder.read(messages):
                        if needs_reset and event.kind != "truncate":
                            raise _GapError
                        assert isinstance(event.mark, Position)
                        needs_reset, self._at, done = False, event.mark, event.mark.sequence
                        yield event
                except HoleError:
                    # A new consumer gets a message that was lost on its way. If it does not, the stream has lost it.
                    if decoder.last == at.sequence:
                        raise _GapError from None
                    return

    async def _check_quiet(self, name: str, consumer: Consumer, done: int, last: int) -> None:
        info = await self._js.call(f"STREAM.INFO.{name}")
        if info is not None and info["state"]["first_seq"] > last + 1:
            raise _GapError
        # No later message shows a hole at the end, and a quiet table may not have one for days.
        if info and info["state"]["last_seq"] > last and await consumer.sent() > last:
            raise Error(f"a message of table {self._table} was lost on its way", UNAVAILABLE)
        if info and info["state"]["last_seq"] <= last and (fault := info["config"].get("metadata", {}).get("feedd.fault")):
            raise _error(json.loads(fault))
        # An event that fills the stream by itself cannot end until its first parts make room.
        if info and info["state"]["first_seq"] > done:
            await consumer.acknowledge(last)

    async def _start_own(self) -> None:
        """Asks for a stream that goes on from the reader's position, in the place of any that it had."""
        at, shares = self._at, not (self._request or self._at.own)
        lost = f"the NATS stream of table {self._table} no longer holds the changes that follow the reader's position"
        if shares and not self._refill:
            raise Error(f"{lost}: allow a refill, or rebuild the copy", "LOST_HISTORY")
        to = subject_of(self._prefix + "-start", self._table)
        request = self._request | ({"from": at.cursor} if at.cursor else {}) | {"format": "arrow"}
        try:
            if at.own:
                await self._js.request(to, {"delete": at.own}, _START_TIMEOUT)
            answer = await self._js.request(to, request, _START_TIMEOUT)
        except UnreachableError as error:
            advice = f"{error}: check that feedd runs, and with a NATS server of your own set nats.start.enabled"
            raise (Error(f"{lost}, and {advice}", "LOST_HISTORY") if shares else UnreachableError(advice, UNAVAILABLE)) from None
        # From inside a step, a stream can only start over with a reset. The server knows whether it may.
        if answer.get("reason") == "INVALID_ARGUMENT" and at.cursor and is_inside(at.cursor):
            raise Error(f"{lost}, which is inside a step: go on from the end of a step, or rebuild the copy", "LOST_HISTORY")
        if "error" in answer:
            raise _error(answer)
        if shares:
            _log.warning("%s, so it now has a stream of its own", lost)
        self._retrier.reached = True
        self._at = replace(at, cursor=answer["cursor"], stream=answer["stream"], sequence=0, own=answer["prefix"])


def _error(failure: Json) -> Error:
    oldest = failure.get("oldest_snapshot_id")
    return Error(failure["error"], failure.get("reason", "INTERNAL"), int(oldest) if oldest else None)
