"""The connection to a server."""

import ipaddress
import os
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import grpc

from feedd._arguments import Position, names_of, zoned
from feedd._errors import Error, Retrier
from feedd._events import Mark
from feedd._progress import OnFault, OnHeartbeat, Progress, start_of
from feedd._stream import AsyncStream, BaseStream, Stream
from feedd.v1 import options_pb2, service_pb2, service_pb2_grpc

S = TypeVar("S", bound=BaseStream)
File = str | os.PathLike[str] | None

_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 5_000),
]


class _Connection(Generic[S]):
    """All of a client that does not wait."""

    _grpc: Any
    _stream: type[S]

    def __init__(
        self,
        address: str = "127.0.0.1:7470",
        *,
        token: str | None = None,
        tls: bool = False,
        ca_file: File = None,
        cert_file: File = None,
        key_file: File = None,
        insecure: bool = False,
        wait_for_server: bool = False,
        give_up_after: float | None = None,
    ) -> None:
        scheme, _, rest = address.strip().partition("://")
        is_url = scheme.lower() in ("http", "https", "grpc", "grpcs")
        self._address = rest.rstrip("/") if is_url else address.strip()
        tls = tls or any((ca_file, cert_file, key_file)) or (is_url and scheme.lower().endswith("s"))
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Error("the token holds a character that is not printable ASCII: copy it again", "INVALID_ARGUMENT")
        if token and not (tls or insecure or _is_local(self._address)):
            advice = "turn TLS on, or allow this with insecure=True"
            raise Error(f"the token would travel to {self._address} unencrypted: {advice}", "INVALID_ARGUMENT")
        if bool(cert_file) != bool(key_file):
            raise Error("a client certificate needs both cert_file and key_file", "INVALID_ARGUMENT")
        # grpc would send even a local call, and its token, to the proxy that the environment names.
        options = [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not _is_local(self._address)))]
        if tls:
            credentials = grpc.ssl_channel_credentials(_read(ca_file), _read(key_file), _read(cert_file))
            self._channel = self._grpc.secure_channel(self._address, credentials, options)
        else:
            self._channel = self._grpc.insecure_channel(self._address, options)
        self._wait_for_server, self._give_up_after, self._closed = wait_for_server, give_up_after, threading.Event()
        #: Every call of FeedService, such as SeekSubscription, with the token. They raise grpc.RpcError.
        self.service: Any = _Service(self._channel, token)

    def subscribe(
        self,
        table: str,
        *,
        start: Position = None,
        end: Position = None,
        cursors: Mapping[str, str] | None = None,
        subscription: str = "",
        shards: int = 0,
        worker: str = "",
        net: bool = False,
        part: tuple[int, int] | None = None,
        unpaired: bool = False,
        branch: str = "",
        key: Sequence[str] = (),
        columns: Sequence[str] = (),
        exclude_columns: Sequence[str] = (),
        filter: str = "",
        ops: Sequence[str] = (),
        upsert: bool | None = None,
        catch_up: bool | None = None,
        reset_on_lost_history: bool | None = None,
        verify_rewrites: bool | None = None,
        on_heartbeat: OnHeartbeat | None = None,
        on_fault: OnFault | None = None,
    ) -> S:
        """Returns the stream of a table's changes. Nothing is sent until it is iterated.

        It starts after `start`: a snapshot ID, a tag, a time, a cursor, "earliest", "latest" or, by default,
        "current". It includes `end`, and without one follows the table. `net` goes there in one step.
        `subscription` names a position that the server keeps, and creates it at `start` if need be.
        `part=(i, n)` gives one of n shares of each step, up to an `end` that is a snapshot ID or a cursor.
        With `unpaired`, it neither cancels nor pairs rows, and has a share of each side's files as deletes and inserts.
        The other options are those of `feedd subscribe`. What is left out comes from the server's settings.

        `table` may be a pattern such as "shop.*", with `cursors` for the tables that have a place of their own.
        If one of them stops, `on_fault` gets its name and its error, or else that is logged, and the others go on.
        With `shards`, the stream is one of the subscription's workers. Acknowledge within the loop, since a shard
        passes on once the loop has dealt with it. `on_heartbeat` gets `stream.resolved` every few seconds, between events.
        """
        options = options_pb2.ReadOptions(
            branch=branch,
            key=names_of(key),
            columns=names_of(columns),
            exclude_columns=names_of(exclude_columns),
            filter=filter,
            ops=[_op(name) for name in names_of(ops)],
        )
        flags = {"upsert": upsert, "catch_up": catch_up, "reset_on_lost_history": reset_on_lost_history, "verify_rewrites": verify_rewrites}
        for name, flag in flags.items():
            if flag is not None:
                setattr(options, name, flag)
        request = service_pb2.SubscribeRequest(
            table=table,
            to=_position(end),
            net=net,
            part=_part(part, unpaired, subscription),
            options=options,
            format=options_pb2.FORMAT_ARROW,
            subscription=subscription,
            shards=shards,
            worker=worker,
        )
        start_of(request).CopyFrom(_position(start))
        return self._stream(self.service, Progress(request, cursors or {}, self._new_retrier(), on_heartbeat, on_fault))

    def _new_retrier(self) -> Retrier:
        return Retrier(self._address, self._give_up_after, reached=self._wait_for_server, closed=self._closed)


class Client(_Connection[Stream]):
    """A connection to one server, or to several behind one address. Threads may share it.

    `token` is sent as a bearer token: to another machine only with TLS, unless `insecure` is set.
    `ca_file` replaces the system's authorities, and `cert_file` and `key_file` are the client's
    certificate; each implies `tls`. A server that has answered once is tried again for
    `give_up_after` seconds, or for ever. With `wait_for_server`, so is one that never has.
    """

    _grpc, _stream = grpc, Stream

    def __enter__(self) -> "Client":  # noqa: PYI034 (Self needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the connection. A loop that is still reading raises `Error`, with the reason "CANCELLED"."""
        self._closed.set()
        self._channel.close()

    def tables(self) -> list[str]:
        """Returns the names of the tables that the caller may read."""
        listing = _Listing()
        while listing.goes_on:
            listing.add(self._new_retrier().call(self.service.ListTables, listing.request))
        return listing.names


class AsyncClient(_Connection[AsyncStream]):
    """A `Client` for asyncio, with the same options. Make it within the event loop that uses it."""

    _grpc, _stream = grpc.aio, AsyncStream

    async def __aenter__(self) -> "AsyncClient":  # noqa: PYI034 (Self needs Python 3.11)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the connection. A loop that is still reading raises `Error`, with the reason "CANCELLED"."""
        self._closed.set()
        await self._channel.close()

    async def tables(self) -> list[str]:
        """Returns the names of the tables that the caller may read."""
        listing = _Listing()
        while listing.goes_on:
            listing.add(await self._new_retrier().call_async(self.service.ListTables, listing.request))
        return listing.names


class _Listing:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.request, self.goes_on = service_pb2.ListTablesRequest(), True

    def add(self, page: service_pb2.ListTablesResponse) -> None:
        self.names += [table.name for table in page.tables]
        self.request.page_token, self.goes_on = page.next_page_token, bool(page.next_page_token)


class _Service:
    """The generated stub, with the token added to each call."""

    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self._stub = service_pb2_grpc.FeedServiceStub(channel)  # type: ignore[no-untyped-call]
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._stub, name)
        return lambda request, **options: method(request, metadata=self._metadata, **options)


def _position(position: Position) -> options_pb2.Position:
    match position:
        case Mark():
            return options_pb2.Position(cursor=position.cursor)
        case int():
            return options_pb2.Position(snapshot_id=position)
        case datetime():
            message = options_pb2.Position()
            message.time.FromDatetime(zoned(position))
            return message
    return options_pb2.Position(text=position or "")


def _part(part: tuple[int, int] | None, unpaired: bool, subscription: str) -> service_pb2.Part | None:
    if part is None and not unpaired:
        return None
    if subscription:  # the server would refuse it only once the subscription is created
        raise Error("a subscription cannot be read in parts: give it shards, or leave its name out", "INVALID_ARGUMENT")
    match part:
        case (int(index), int(count)) if 0 <= index < count < 2**31:
            return service_pb2.Part(index=index, count=count, unpaired=unpaired)
    raise Error(f"{part!r} is not a part: give part=(i, n), such as (0, 8) for the first of eight", "INVALID_ARGUMENT")


def _op(name: str) -> str:
    if name.strip().lower() not in ("insert", "update", "delete"):
        raise Error(f"{name!r} is not an operation: use insert, update or delete", "INVALID_ARGUMENT")
    return "OP_" + name.strip().upper()


def _read(file: File) -> bytes | None:
    return Path(file).read_bytes() if file else None


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return address.startswith("unix:") or host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
