"""The three ways to loop over a feed: by event, by change and by step."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from feedd._events import Change, Event, Gatherer, Step


class _Held:
    """What a loop that ended early had received but not handed over. The next loop of its kind starts with that."""

    def __init__(self) -> None:
        self._unread: Iterator[Change] = iter([])
        self._unconverted: Event | None = None
        self._gatherers: dict[tuple[str, int | None], Gatherer] = {}

    def _changes(self, event: Event | None = None) -> Iterator[Change]:
        self._unconverted = event or self._unconverted
        if self._unconverted:
            # Converting raises on a value that Python cannot hold, and a second loop must not get past it.
            self._unread, self._unconverted = self._unconverted.changes(), None
        return self._unread

    def _gather(self, event: Event) -> Step | None:
        key = (event.step.table, event.step.shard)
        if event.rewound or key not in self._gatherers:
            self._gatherers[key] = Gatherer()
        return self._gatherers[key].add(event)

    def _last_steps(self) -> Iterator[Step]:
        """Leaves out those of shards, which may have passed to another worker, and come again if they have not."""
        for (_, shard), gatherer in self._gatherers.items():
            if shard is None and (step := gatherer.rest()):
                yield step


class Loops(_Held, ABC):
    @abstractmethod
    def __iter__(self) -> Iterator[Event]: ...

    def changes(self) -> Iterator[Change]:
        """Yields each row change as Python values, with the truncate, schema and commit events among them."""
        yield from self._changes()
        for event in self:
            yield from self._changes(event)

    def steps(self) -> Iterator[Step]:
        """Yields whole steps, those of a transaction as one. It holds a step in memory, and a backfill is the whole table."""
        yield from filter(None, map(self._gather, self))
        yield from self._last_steps()


class AsyncLoops(_Held, ABC):
    @abstractmethod
    def __aiter__(self) -> AsyncGenerator[Event, None]: ...  # noqa: PYI058 (the loops close it)

    async def changes(self) -> AsyncGenerator[Change, None]:
        """Yields each row change as Python values, with the truncate, schema and commit events among them."""
        for change in self._changes():
            yield change
        async with aclosing(self.__aiter__()) as events:
            async for event in events:
                for change in self._changes(event):
                    yield change

    async def steps(self) -> AsyncGenerator[Step, None]:
        """Yields whole steps, those of a transaction as one. It holds a step in memory, and a backfill is the whole table."""
        async with aclosing(self.__aiter__()) as events:
            async for event in events:
                if step := self._gather(event):
                    yield step
        for step in self._last_steps():
            yield step
