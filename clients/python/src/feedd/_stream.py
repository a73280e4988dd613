"""One pass over a table's feed."""

from collections.abc import Callable, Iterator
from typing import Any

import grpc

from feedd._assembler import Assembler
from feedd._errors import Error, Retrier
from feedd._events import Change, Event, Gatherer, Mark, Step
from feedd.v1 import service_pb2

CALL_TIMEOUT = 60.0


class Stream:
    """Iterating yields a table's events, and goes on from the same row when the connection breaks.

    It ends at the request's end, or raises `Error`. A second loop of the same kind goes on where the first left off.
    """

    def __init__(self, service: Any, request: service_pb2.SubscribeRequest, new_retrier: Callable[[], Retrier]) -> None:
        self._service = service
        # The request always asks for what the loop has not had yet.
        self._request = request
        self._new_retrier = new_retrier
        self._retrier = new_retrier()
        self._needs_creating = bool(request.subscription)
        # What a loop that ended early had received but not handed over.
        self._unread: Iterator[Change] = iter([])
        self._unconverted: Event | None = None
        self._gatherer = Gatherer()

    def __iter__(self) -> Iterator[Event]:
        if self._needs_creating:
            self._create()
        while True:
            try:
                yield from self._read()
                return
            except grpc.RpcError as failure:
                self._retrier.wait(failure)

    def changes(self) -> Iterator[Change]:
        """Yields each row change as Python values, with the truncate, schema and commit events among them."""
        events = iter(self)
        while True:
            yield from self._unread
            self._unconverted = self._unconverted or next(events, None)
            if self._unconverted is None:
                return
            # Converting raises on a value that Python cannot hold, and a second loop must not get past it.
            self._unread, self._unconverted = self._unconverted.changes(), None

    def steps(self) -> Iterator[Step]:
        """Yields whole steps, those of a transaction as one. It holds a step in memory, and a backfill is the whole table."""
        for event in self:
            if step := self._gatherer.add(event):
                yield step
        if step := self._gatherer.rest():
            yield step

    def acknowledge(self, mark: Mark) -> None:
        """Tells the server that the subscription's changes up to the mark have been dealt with."""
        if not self._request.subscription:
            raise Error("only a named subscription is acknowledged: name one, or store the cursor yourself", "INVALID_ARGUMENT")
        request = service_pb2.AcknowledgeRequest(
            table=self._request.table, name=self._request.subscription, cursor=mark.cursor, receipt=mark.receipt
        )
        retrier = self._new_retrier()
        retrier.reached = True
        retrier.call(lambda: self._service.Acknowledge(request, timeout=CALL_TIMEOUT))

    def _create(self) -> None:
        asked = self._request
        request = service_pb2.CreateSubscriptionRequest(
            table=asked.table, name=asked.subscription, options=asked.options, allow_existing=True
        )
        start_of(request).CopyFrom(start_of(asked))
        self._retrier.call(lambda: self._service.CreateSubscription(request, timeout=CALL_TIMEOUT))
        asked.ClearField("from")
        self._needs_creating = False

    def _read(self) -> Iterator[Event]:
        call = self._service.Subscribe(self._request)
        assembler = Assembler()
        try:
            for message in call:
                self._advance(message)
                if event := assembler.add(message):
                    yield event
        finally:
            call.cancel()

    def _advance(self, message: service_pb2.SubscribeResponse) -> None:
        if message.cursor:
            start_of(self._request).cursor = message.cursor
            self._request.receipt = message.receipt
        if message.started.HasField("end_snapshot_id"):
            self._request.to.snapshot_id = message.started.end_snapshot_id
        # A server that starts a stream and fails at once has not recovered.
        self._retrier.reached = True
        if not message.HasField("started"):
            self._retrier.succeeded()


def start_of(request: service_pb2.SubscribeRequest | service_pb2.CreateSubscriptionRequest) -> Any:
    return getattr(request, "from")  # a keyword in Python
