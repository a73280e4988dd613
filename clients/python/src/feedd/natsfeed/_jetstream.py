"""The few calls of JetStream's API that a reader makes."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import nats.errors
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from feedd._errors import UNAVAILABLE, Error, UnreachableError
from feedd.natsfeed._decoder import Message
from feedd.natsfeed._json import Json

T = TypeVar("T")

_SECOND = 10**9
# A stream that is silent for so many seconds is asked whether it has more.
_QUIET = 2
# How far NATS may send ahead of the loop.
_AHEAD_MESSAGES, _AHEAD_BYTES = 4096, 8 << 20


class JetStream:
    def __init__(self, connection: Connection, domain: str) -> None:
        self.connection = connection
        self.api = f"$JS.{domain}.API." if domain else "$JS.API."

    async def request(self, subject: str, body: Json, timeout: float = 10) -> Json:
        reply = await reach(subject, self.connection.request(subject, b"" if body is None else json.dumps(body).encode(), timeout))
        return json.loads(reply.data)

    async def call(self, name: str, body: Json = None) -> Json:
        """Returns None for what does not exist."""
        answer = await self.request(self.api + name, body)
        if (error := answer.get("error")) and error["code"] != 404:
            raise Error(f"NATS refuses {name}: {error['description']}", "DENIED" if error["code"] == 403 else UNAVAILABLE)
        return None if error else answer

    async def find(self, subject: str) -> Json:
        """Describes the stream that takes a subject, if there is one."""
        names = (await self.call("STREAM.NAMES", {"subject": subject}) or {}).get("streams")
        return await self.call(f"STREAM.INFO.{names[0]}") if names else None

    @asynccontextmanager
    async def consume(self, stream: str, after: int) -> AsyncIterator["Consumer"]:
        """A lost message shows in the sequence, so acknowledgements only tell the publisher how far the reader has come."""
        config = {
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": after + 1,
            "ack_policy": "all",
            "ack_wait": 86_400 * _SECOND,
            "max_ack_pending": -1,
            "inactive_threshold": 60 * _SECOND,
            "mem_storage": True,
            "num_replicas": 1,
        }
        made = await self.call(f"CONSUMER.CREATE.{stream}", {"stream_name": stream, "config": config})
        if made is None:
            raise Error(f"the stream {stream} has just been removed", UNAVAILABLE)
        consumer = Consumer(self, f"{stream}.{made['name']}")
        subscription = await reach(stream, self.connection.subscribe(consumer.inbox + ".*", cb=consumer.receive))
        try:
            yield consumer
        finally:
            with suppress(nats.errors.Error):  # One that stays behind lapses by itself.
                await subscription.unsubscribe()
                await self.connection.publish(f"{self.api}CONSUMER.DELETE.{consumer.name}", reply=consumer.inbox)


async def reach(what: str, call: Awaitable[T]) -> T:
    try:
        return await call
    except nats.errors.ConnectionClosedError:
        raise Error("the connection to NATS has been closed", "CANCELLED") from None
    except nats.errors.Error as failure:
        raise UnreachableError(f"nothing answers for {what} ({failure})", UNAVAILABLE) from None


class Consumer:
    """Hands over whatever has arrived, where nats-py's fetch would wait for a full batch."""

    def __init__(self, js: JetStream, name: str) -> None:
        self.name, self.inbox = name, js.connection.new_inbox()
        self._js = js
        self._arrived: list[Msg] = []
        self._news = asyncio.Event()
        # The last request for messages, and how many it may still bring.
        self._pulls = self._awaited = 0
        self._is_gone = False
        # The subjects that acknowledge the last messages that were returned, by sequence.
        self._replies: dict[int, str] = {}

    async def receive(self, message: Msg) -> None:
        if message.reply:
            self._arrived.append(message)
            self._awaited -= 1
            self._news.set()
        elif message.subject == f"{self.inbox}.{self._pulls}":
            self._awaited = 0
            # Any other status says that the request has had its time or its fill.
            headers = message.headers or {}
            self._is_gone = headers.get("Status") == "503" or "Deleted" in headers.get("Description", "")
            self._news.set()

    async def acknowledge(self, sequence: int) -> None:
        """Covers the earlier messages too."""
        if reply := self._replies.pop(sequence, None):
            await reach(self.name, self._js.connection.publish(reply))

    async def next(self) -> list[Message]:
        """Returns no messages if the stream is quiet."""
        # The request that is open may end with nothing, having brought its fill. Only a new one that does so means quiet.
        for _ in range(2 if self._awaited > 0 else 1):
            if not self._arrived:
                await self._pull()
        arrived, self._arrived = self._arrived, []
        if self._is_gone and not arrived:
            raise Error(f"NATS no longer has the consumer {self.name}", UNAVAILABLE)
        messages = [Message(_sequence(one.reply), one.headers or {}, one.data) for one in arrived]
        self._replies = {message.sequence: one.reply for message, one in zip(messages, arrived, strict=True)} or self._replies
        return messages

    async def sent(self) -> int:
        """Returns the sequence of the last message that NATS has sent, whether or not it has arrived."""
        info = await self._js.call(f"CONSUMER.INFO.{self.name}")
        return int(info["delivered"]["stream_seq"]) if info else 0

    async def _pull(self) -> None:
        """Waits for a message or for the end of the open request, which it makes if there is none."""
        self._news.clear()
        if self._awaited <= 0:
            self._pulls, self._awaited = self._pulls + 1, _AHEAD_MESSAGES
            most = max(_AHEAD_BYTES, 2 * self._js.connection.max_payload)
            body = json.dumps({"batch": _AHEAD_MESSAGES, "max_bytes": most, "expires": _QUIET * _SECOND}).encode()
            to = f"{self._js.api}CONSUMER.MSG.NEXT.{self.name}"
            await reach(self.name, self._js.connection.publish(to, body, reply=f"{self.inbox}.{self._pulls}"))
        try:
            await asyncio.wait_for(self._news.wait(), 2 * _QUIET)
        except asyncio.TimeoutError:
            raise Error(f"NATS has not answered the consumer {self.name}", UNAVAILABLE) from None


def _sequence(reply: str) -> int:
    """The longer form of an acknowledgement's subject has a domain and an account before the stream."""
    tokens = reply.split(".")
    return int(tokens[5 if len(tokens) == 9 else 7])
