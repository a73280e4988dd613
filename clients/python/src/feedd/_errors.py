"""The error that every call raises, and when to make a failed call again."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import grpc
from google.rpc import error_details_pb2, status_pb2

T = TypeVar("T")

UNAVAILABLE = "UNAVAILABLE"
CALL_TIMEOUT = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_log = logging.getLogger("feedd")


class Error(Exception):
    """A failure, in one sentence that names the cause and the way out.

    `reason` is the server's, such as "LOST_HISTORY", "NOT_FOUND", "BAD_CURSOR" or "DENIED".
    With lost history, `oldest_snapshot_id` is the oldest snapshot that a feed can start from.
    """

    def __init__(self, message: str, reason: str = "INTERNAL", oldest_snapshot_id: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.oldest_snapshot_id = oldest_snapshot_id


class UnreachableError(Error):
    """A failure of the connection, as opposed to an answer from the server."""


def explain(failure: grpc.RpcError, address: str) -> Error:
    message = failure.details() or failure.code().name
    if info := _error_info(failure):
        oldest = info.metadata.get("oldest_snapshot_id")
        return Error(message, info.reason, int(oldest) if oldest else None)
    # A proxy that cuts a long stream does so with RST_STREAM.
    if failure.code() == grpc.StatusCode.UNAVAILABLE or "RST_STREAM" in message or "Stream removed" in message:
        advice = "check the address, that it runs, and whether it uses TLS"
        return UnreachableError(f"cannot reach feedd at {address} ({message}): {advice}", UNAVAILABLE)
    if failure.code() in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
        return Error(message, "DENIED")
    return Error(f"calling feedd at {address}: {message}", failure.code().name)


def _error_info(failure: grpc.RpcError) -> error_details_pb2.ErrorInfo | None:
    metadata: list[tuple[str, str | bytes]] = list(failure.trailing_metadata() or ())  # type: ignore[arg-type]
    for key, value in metadata:
        if key == "grpc-status-details-bin" and isinstance(value, bytes):
            for detail in status_pb2.Status.FromString(value).details:
                info = error_details_pb2.ErrorInfo()
                if detail.Unpack(info) and info.domain == "feedd":
                    return info
    return None


class Retrier:
    """Decides whether, and when, a failed call is made again."""

    def __init__(self, address: str, give_up_after: float | None, *, reached: bool, closed: threading.Event | None = None) -> None:
        self._address, self._give_up_after, self._closed = address, give_up_after, closed or threading.Event()
        # Once the server has answered, its address is known to be right.
        self.reached = reached
        self._failing_since: float | None = None
        self._pause = _FIRST_PAUSE

    def beside(self) -> "Retrier":
        """Returns one for another call to a server that has answered."""
        return Retrier(self._address, self._give_up_after, reached=True, closed=self._closed)

    def succeeded(self) -> None:
        self.reached, self._failing_since, self._pause = True, None, _FIRST_PAUSE

    def check_open(self) -> None:
        if self._closed.is_set():
            raise Error("the client has been closed", "CANCELLED") from None

    def pause_after(self, failure: grpc.RpcError | Error) -> float:
        """Returns the seconds after which to try again, or raises the error to give up with."""
        self.check_open()
        error = failure if isinstance(failure, Error) else explain(failure, self._address)
        self.reached = self.reached or not isinstance(error, UnreachableError)
        if self._failing_since is None:
            self._failing_since = time.monotonic()
        too_long = self._give_up_after is not None and time.monotonic() - self._failing_since >= self._give_up_after
        if error.reason != UNAVAILABLE or not self.reached or too_long:
            raise error from None
        _log.warning("trying again: %s", error)
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        # The jitter keeps the subscribers of a restarted server from all coming back at once.
        return random.uniform(pause / 2, pause)

    def sleep(self, pause: float) -> None:
        self._closed.wait(pause)

    def call(self, method: Callable[..., T], request: object) -> T:
        while True:
            self.check_open()
            try:
                result = method(request, timeout=CALL_TIMEOUT)
            except grpc.RpcError as failure:
                self.sleep(self.pause_after(failure))
            else:
                self.succeeded()
                return result

    async def call_async(self, method: Callable[..., Awaitable[T]], request: object) -> T:
        while True:
            self.check_open()
            try:
                result = await self.unless_closed(method(request, timeout=CALL_TIMEOUT))
            except grpc.RpcError as failure:
                await asyncio.sleep(self.pause_after(failure))
            else:
                self.succeeded()
                return result

    async def unless_closed(self, call: Awaitable[T]) -> T:
        """Closing a channel cancels its calls, which must not pass for the task's own cancellation."""
        try:
            return await call
        except asyncio.CancelledError:
            if not getattr(asyncio.current_task(), "cancelling", int)():  # Python 3.10 cannot tell.
                self.check_open()
            raise
