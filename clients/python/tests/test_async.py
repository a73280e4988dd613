"""The asyncio client and the NATS reader must give what the blocking client gives."""

import asyncio
import json
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from typing import Any

import nats
import pyarrow as pa
import pytest
from served import Served

import feedd
import feedd.natsfeed
from feedd.natsfeed._jetstream import Consumer, JetStream

CASES = Path(os.environ["TEST_CASES"])
TABLES = {name: CASES / "core" / name for name in ("flights", "schema_evolution_cow", "types")} | {"v3": CASES / "formats" / "types_v3"}


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Served]:
    tables = {f"db.{name}": path for name, path in TABLES.items()} | {"big.large": Path(os.environ["TEST_LARGE_TABLE"])}
    with Served(tmp_path_factory.mktemp("data"), nats=True, **tables) as served:
        yield served


def plain(value: pa.Scalar) -> Any:
    """Values are compared as text, since NaN equals nothing and Python cannot hold every date."""
    if not value.is_valid:
        return None
    if isinstance(value, pa.StructScalar):
        return [plain(value[i]) for i in range(len(value))]
    return [plain(one) for one in value.values] if isinstance(value, pa.ListScalar) else pa.repeat(value, 1).to_string()


def content(step: feedd.Step) -> tuple[Any, ...]:
    rows = [sorted(str([plain(column[i]) for column in side]) for i in range(len(side))) for side in (step.removed, step.added)]
    return step.info.table, step.info.kind, step.info.snapshot_id, step.truncate, step.counts, step.added.schema, rows


def expected(server: Served, table: str, **options: Any) -> list[tuple[Any, ...]]:
    with feedd.Client(server.address) as client:
        return [content(step) for step in client.subscribe(table, end="current", **options).steps()]


async def take(stream: Any, count: int) -> list[feedd.Step]:
    steps = stream.steps()
    try:
        return [await asyncio.wait_for(anext(steps), 30) for _ in range(count)]
    finally:
        await steps.aclose()


def test_a_pattern_gives_each_tables_steps_in_order(server: Served) -> None:
    async def read() -> list[feedd.Step]:
        async with feedd.AsyncClient(server.address) as client:
            return [step async for step in client.subscribe("db.*l*", start="earliest", end="current").steps()]

    got = [content(step) for step in sorted(asyncio.run(read()), key=lambda step: step.info.table)]
    assert got == expected(server, "db.flights", start="earliest") + expected(server, "db.schema_evolution_cow", start="earliest")


def test_closing_ends_a_loop_without_a_retry(server: Served, caplog: pytest.LogCaptureFixture) -> None:
    client = feedd.Client(server.address)
    with caplog.at_level(logging.DEBUG, "feedd"), pytest.raises(feedd.Error) as failure:
        for _ in client.subscribe("db.flights").steps():
            threading.Timer(0.05, client.close).start()
    assert failure.value.reason == "CANCELLED"
    assert not caplog.records


@pytest.mark.parametrize("table", [f"db.{name}" for name in TABLES])
def test_json_from_nats_has_the_values_and_types_of_grpc(server: Served, table: str) -> None:
    async def read() -> list[feedd.Step]:
        async with await nats.connect(server.nats) as connection:
            return await take(feedd.natsfeed.subscribe(connection, table, refill=False), 1)

    assert [content(step) for step in asyncio.run(read())] == expected(server, table)


def test_a_row_in_fragments_comes_whole(server: Served) -> None:
    async def read() -> list[feedd.Step]:
        async with await nats.connect(server.nats) as connection:
            return await take(feedd.natsfeed.subscribe(connection, "big.large", filter="id < 10"), 1)

    (step,) = asyncio.run(read())
    assert sorted(len(text) for text in step.added["text"].to_pylist()) == [1000] * 9 + [5 << 20]


def test_fragments_are_acknowledged_once_their_event_is_whole(server: Served, monkeypatch: pytest.MonkeyPatch) -> None:
    receive, publish, unfinished, published = Consumer.receive, nats.NATS.publish, set(), set()

    async def note_fragment(consumer: Consumer, message: Any) -> None:
        number, _, count = (message.headers or {}).get("Feedd-Fragment", "1/1").partition("/")
        if number != count:
            unfinished.add(message.reply)
        await receive(consumer, message)

    async def note_subject(connection: Any, subject: str, *rest: Any, **options: Any) -> None:
        published.add(subject)
        await publish(connection, subject, *rest, **options)

    monkeypatch.setattr("feedd.natsfeed._jetstream._AHEAD_MESSAGES", 1)
    monkeypatch.setattr(Consumer, "receive", note_fragment)
    monkeypatch.setattr(nats.NATS, "publish", note_subject)
    test_a_row_in_fragments_comes_whole(server)
    assert unfinished
    assert any(subject.startswith("$JS.ACK.") for subject in published)
    assert not unfinished & published


def test_a_row_that_is_larger_than_the_stream_comes_whole(tmp_path: Path) -> None:
    async def read(address: str) -> list[feedd.Step]:
        async with await nats.connect(address) as connection:
            while not await JetStream(connection, "").find("feedd._.large.commit"):
                await asyncio.sleep(0.02)
            return await take(feedd.natsfeed.subscribe(connection, "large", refill=False), 1)

    settings = tmp_path / "feedd.yaml"
    settings.write_text("filter: id = 7\nstream: {max_bytes: 4MiB}\n")
    with Served(tmp_path / "data", nats=True, config=settings, large=Path(os.environ["TEST_LARGE_TABLE"])) as served:
        (step,) = asyncio.run(asyncio.wait_for(read(served.nats), 50))
    assert [len(text) for text in step.added["text"].to_pylist()] == [5 << 20]


def test_a_reader_starts_anywhere_and_goes_on_from_its_position(server: Served) -> None:
    want = expected(server, "db.schema_evolution_cow", start="earliest")

    async def read() -> list[feedd.Step]:
        steps, position = [], None
        async with await nats.connect(server.nats) as connection:
            for count in 2, len(want) - 2:
                stream = feedd.natsfeed.subscribe(connection, "db.schema_evolution_cow", start="earliest", after=position)
                steps += await take(stream, count)
                position = stream.position(steps[-1].mark)
            with pytest.raises(feedd.Error, match="nope"):
                await take(feedd.natsfeed.subscribe(connection, "db.flights", columns=["nope"]), 1)
        return steps

    assert [content(step) for step in asyncio.run(read())] == want


def test_a_reader_that_loses_its_stream_inside_a_step_gets_a_reset_only_if_it_may(server: Served) -> None:
    async def read() -> list[feedd.Step]:
        async with await nats.connect(server.nats) as connection:
            stream = feedd.natsfeed.subscribe(connection, "db.flights", start="current")
            async with aclosing(aiter(stream)) as events:
                inside = json.loads(stream.position((await anext(events)).mark))
            lost = json.dumps(inside | {"own": "feedd-own.gone"})
            with pytest.raises(feedd.Error, match="inside a step") as failure:
                await take(feedd.natsfeed.subscribe(connection, "db.flights", after=lost), 1)
            assert failure.value.reason == "LOST_HISTORY"
            return await take(feedd.natsfeed.subscribe(connection, "db.flights", after=lost, reset_on_lost_history=True), 1)

    (step,) = asyncio.run(read())
    assert step.truncate
    assert content(step)[-1] == expected(server, "db.flights")[0][-1]


def test_a_last_message_that_is_lost_on_its_way_comes_again(server: Served, monkeypatch: pytest.MonkeyPatch) -> None:
    receive, lost = Consumer.receive, []

    async def lose_one_commit(consumer: Consumer, message: Any) -> None:
        if message.subject.endswith(".commit") and not lost:
            lost.append(message)
        else:
            await receive(consumer, message)

    async def read() -> list[feedd.Step]:
        async with await nats.connect(server.nats) as connection:
            return await take(feedd.natsfeed.subscribe(connection, "db.types", refill=False), 1)

    monkeypatch.setattr(Consumer, "receive", lose_one_commit)
    assert [content(step) for step in asyncio.run(read())] == expected(server, "db.types")
    assert lost
