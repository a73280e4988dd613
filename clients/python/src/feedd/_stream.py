"""One pass over a feed. These two classes only make the calls that `Progress` asks for."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import grpc

from feedd._errors import CALL_TIMEOUT, Error
from feedd._events import Event, Mark
from feedd._loops import AsyncLoops, Loops
from feedd._progress import Progress, Resolved


class BaseStream:
    def __init__(self, service: Any, progress: Progress) -> None:
        super().__init__()
        self._service, self._progress, self._retrier = service, progress, progress.retrier

    @property
    def resolved(self) -> Resolved:
        """For each table, up to when the loop has had all its commits, by the server's clock, or None until a heartbeat says.

        The time moves on while a table is quiet, and stands still while its feed is stalled. For a worker it covers its own shards.
        """
        return self._progress.resolved()

    @property
    def faults(self) -> dict[str, Error]:
        """Why each table of a pattern has stopped that has not gone on since."""
        return self._progress.faults()


class Stream(BaseStream, Loops):
    """Iterating yields the events, and goes on from the same row when the connection breaks.

    It ends at the request's end, or raises `Error`. A second loop of the same kind goes on where the first left off.
    """

    def __iter__(self) -> Iterator[Event]:
        if creation := self._progress.creation():
            self._retrier.call(self._service.CreateSubscription, creation)
            self._progress.created()
        while True:
            call = self._service.Subscribe(self._progress.request())
            try:
                for message in call:
                    if isinstance(taken := self._progress.take(message), Event):
                        yield taken
                    elif taken is not None:
                        self._service.ReleaseShard(taken, timeout=CALL_TIMEOUT)
                return
            except grpc.RpcError as failure:
                pause = self._retrier.pause_after(failure)
            finally:
                call.cancel()
            self._retrier.sleep(pause)

    def acknowledge(self, mark: Mark) -> None:
        """Tells the server that the changes up to the mark have been dealt with, in the mark's own table and shard."""
        self._retrier.beside().call(self._service.Acknowledge, self._progress.acknowledgement(mark))


class AsyncStream(BaseStream, AsyncLoops):
    """A `Stream` for `async for`."""

    async def __aiter__(self) -> AsyncGenerator[Event, None]:
        if creation := self._progress.creation():
            await self._retrier.call_async(self._service.CreateSubscription, creation)
            self._progress.created()
        while True:
            call = self._service.Subscribe(self._progress.request())
            try:
                while (message := await self._retrier.unless_closed(call.read())) is not grpc.aio.EOF:
                    if isinstance(taken := self._progress.take(message), Event):
                        yield taken
                    elif taken is not None:
                        await self._retrier.unless_closed(self._service.ReleaseShard(taken, timeout=CALL_TIMEOUT))
                return
            except grpc.RpcError as failure:
                pause = self._retrier.pause_after(failure)
            finally:
                call.cancel()
            await asyncio.sleep(pause)

    async def acknowledge(self, mark: Mark) -> None:
        """Tells the server that the changes up to the mark have been dealt with, in the mark's own table and shard."""
        await self._retrier.beside().call_async(self._service.Acknowledge, self._progress.acknowledgement(mark))
