"""What a stream knows of its place in the feed. It does no I/O, so the plain and the asyncio client share it."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from feedd._assembler import Assembler
from feedd._errors import UNAVAILABLE, Error, Retrier
from feedd._events import Event, Mark
from feedd.v1 import service_pb2

Resolved = dict[str, datetime | None]
OnHeartbeat = Callable[[Resolved], object]
OnFault = Callable[[str, Error], object]

_log = logging.getLogger("feedd")


@dataclass
class _Split:
    """One table, or one shard of a table."""

    assembler: Assembler = field(default_factory=Assembler)
    # None in a stream of one table, whose request has its place, and for a shard that has been given up.
    resume: service_pb2.Resume | None = None
    revoked: bool = False
    rewound: bool = False
    resolved: datetime | None = None
    fault: Error | None = None


class Progress:
    """Takes a stream's messages, and makes the requests that follow from them."""

    def __init__(
        self,
        request: service_pb2.SubscribeRequest,
        cursors: Mapping[str, str],
        retrier: Retrier,
        on_heartbeat: OnHeartbeat | None,
        on_fault: OnFault | None,
    ) -> None:
        self.retrier = retrier
        self._request, self._on_heartbeat, self._on_fault = request, on_heartbeat, on_fault
        self._needs_creating = bool(request.subscription)
        self._splits = {
            (table, 0): _Split(resume=service_pb2.Resume(split=service_pb2.Split(table=table), cursor=cursor))
            for table, cursor in cursors.items()
        }

    def creation(self) -> service_pb2.CreateSubscriptionRequest | None:
        """Returns the request to make before the first call, if there is one. Call `created` once it has succeeded."""
        if not self._needs_creating:
            return None
        asked = self._request
        request = service_pb2.CreateSubscriptionRequest(
            table=asked.table, name=asked.subscription, options=asked.options, shards=asked.shards, allow_existing=True
        )
        start_of(request).CopyFrom(start_of(asked))
        return request

    def created(self) -> None:
        self._request.ClearField("from")
        self._needs_creating = False

    def request(self) -> service_pb2.SubscribeRequest:
        """Returns the request for what the loop has not had yet."""
        self.retrier.check_open()
        del self._request.resume[:]
        self._request.resume.extend(split.resume for split in self._splits.values() if split.resume is not None)
        return self._request

    def acknowledgement(self, mark: Mark) -> service_pb2.AcknowledgeRequest:
        if not self._request.subscription:
            raise Error("only a named subscription is acknowledged: name one, or store the cursor yourself", "INVALID_ARGUMENT")
        return service_pb2.AcknowledgeRequest(
            table=mark.table or self._request.table,
            name=self._request.subscription,
            shard=mark.shard or 0,
            cursor=mark.cursor,
            receipt=mark.receipt,
        )

    def take(self, message: service_pb2.SubscribeResponse) -> Event | service_pb2.ReleaseShardRequest | None:
        """Returns the event that the message completes, or the call that it asks for."""
        kind = message.WhichOneof("kind")
        # A server that starts a stream and fails at once has not recovered.
        self.retrier.reached = True
        if kind not in ("started", "fault"):
            self.retrier.succeeded()
        match kind:
            case "revoked":
                return self._release(message.revoked.shard)
            case "fault":
                self._take_fault(message.split, message.fault)
            case "heartbeat":
                self._take_heartbeat(message.heartbeat)
            case "started":
                self._start(message)
        return self._advance(message) if message.cursor else None

    def _split(self, named: service_pb2.Split) -> _Split:
        key = (named.table or self._request.table, named.shard)
        return self._splits.get(key) or self._splits.setdefault(key, _Split())

    def _start(self, message: service_pb2.SubscribeResponse) -> None:
        if self._request.HasField("part") and not message.started.HasField("part"):
            raise Error("the server does not know parts, and would send whole steps: upgrade feedd, or leave the part out", "UNSUPPORTED")
        end = message.started.end_snapshot_id if message.started.HasField("end_snapshot_id") else None
        if not message.cursor:
            self._request.worker = message.started.worker
            return
        split = self._split(message.split)
        if split.revoked or (split.resume is not None and split.resume.cursor != message.cursor):
            split.rewound, split.resolved = True, None
        split.assembler = Assembler(message.split.shard if self._request.shards else None)
        split.revoked, split.fault = False, None
        if message.HasField("split"):
            split.resume = service_pb2.Resume(split=message.split, end_snapshot_id=end)
        elif end is not None:
            self._request.to.snapshot_id = end

    def _advance(self, message: service_pb2.SubscribeResponse) -> Event | None:
        split = self._split(message.split)
        event = split.assembler.add(message)
        if split.resume is not None:
            split.resume.cursor, split.resume.receipt = message.cursor, message.receipt
        else:
            start_of(self._request).cursor, self._request.receipt = message.cursor, message.receipt
        if event and split.rewound:
            event, split.rewound = replace(event, rewound=True), False
        return event

    def _release(self, shard: int) -> service_pb2.ReleaseShardRequest:
        """The loop has dealt with all the shard's events by now, since it has asked for the next."""
        for (_, number), split in self._splits.items():
            if number == shard:
                split.resume, split.revoked, split.fault = None, True, None
        asked = self._request
        return service_pb2.ReleaseShardRequest(table=asked.table, name=asked.subscription, worker=asked.worker, shard=shard)

    def _take_fault(self, named: service_pb2.Split, fault: service_pb2.Fault) -> None:
        error = Error(fault.message, fault.reason, fault.oldest_snapshot_id if fault.HasField("oldest_snapshot_id") else None)
        self._split(named).fault = error
        if self._on_fault:
            self._on_fault(named.table, error)
        elif error.reason == UNAVAILABLE:
            _log.warning("trying again: %s", error)
        else:
            _log.error("table %s has stopped, and the others go on: %s", named.table, error)

    def _take_heartbeat(self, heartbeat: service_pb2.Heartbeat) -> None:
        for resolved in heartbeat.resolved:
            split, time = self._split(resolved.split), resolved.time.ToDatetime(timezone.utc)
            split.resolved = max(time, split.resolved or time)
        if self._on_heartbeat:
            self._on_heartbeat(self.resolved())

    def resolved(self) -> Resolved:
        times: Resolved = {}
        for (table, _), split in list(self._splits.items()):
            if not split.revoked:
                earliest = times.get(table, split.resolved)
                times[table] = earliest and split.resolved and min(earliest, split.resolved)
        return times

    def faults(self) -> dict[str, Error]:
        return {table: split.fault for (table, _), split in list(self._splits.items()) if split.fault}


def start_of(request: service_pb2.SubscribeRequest | service_pb2.CreateSubscriptionRequest) -> Any:
    return getattr(request, "from")  # a keyword in Python
