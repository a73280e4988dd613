"""Parts of a step over gRPC, in both clients."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest
from served import Served

import feedd
from feedd._errors import Retrier
from feedd._progress import Progress
from feedd.v1 import service_pb2


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Served]:
    with Served(tmp_path_factory.mktemp("data"), flights=Path(os.environ["TEST_CASES"], "core", "flights")) as served:
        yield served


@pytest.fixture(scope="module")
def history(server: Served) -> dict[str, Any]:
    with feedd.Client(server.address) as client:
        (head,) = client.subscribe("flights", end="current").steps()
    return {"key": "flight", "start": "earliest", "end": head.info.snapshot_id}


def net_rows(steps: Iterable[feedd.Step]) -> dict[tuple[Any, str], int]:
    rows: Counter[tuple[Any, str]] = Counter()
    for step in steps:
        rows.update((step.info.snapshot_id, str(row)) for row in step.added.to_pylist())
        rows.subtract((step.info.snapshot_id, str(row)) for row in step.removed.to_pylist())
    return {row: count for row, count in rows.items() if count}


@pytest.mark.parametrize("unpaired", [False, True])
def test_parts_add_up_in_either_client(server: Served, history: dict[str, Any], unpaired: bool) -> None:
    async def read(index: int) -> list[feedd.Step]:
        async with feedd.AsyncClient(server.address) as client:
            return [step async for step in client.subscribe("flights", **history, part=(index, 3), unpaired=unpaired).steps()]

    with feedd.Client(server.address) as client:
        whole = list(client.subscribe("flights", **history).steps())
        parts = [list(client.subscribe("flights", **history, part=(0, 3), unpaired=unpaired).steps())]
    parts += [asyncio.run(read(index)) for index in (1, 2)]
    assert all(len(net_rows(part)) < len(net_rows(whole)) for part in parts)
    assert net_rows(step for part in parts for step in part) == net_rows(whole)
    updates = [sum(step.counts.updates for step in steps) for steps in (whole, *parts)]
    assert updates[0] > 0
    assert sum(updates[1:]) == (0 if unpaired else updates[0])


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"part": (0, 2)}, "fixed end"),
        ({"part": (2, 2)}, "not a part"),
        ({"part": "0/2"}, "not a part"),
        ({"part": (0, 70_000)}, "no part 0/70000"),
        ({"unpaired": True}, "give part="),
        ({"part": (0, 2), "subscription": "named"}, "subscription"),
    ],
)
def test_a_part_that_cannot_be_read_is_refused(server: Served, options: dict[str, Any], saying: str) -> None:
    with feedd.Client(server.address) as client, pytest.raises(feedd.Error, match=saying) as refusal:
        next(iter(client.subscribe("flights", **options)))
    assert refusal.value.reason == "INVALID_ARGUMENT"


def test_a_server_that_ignores_the_part_is_refused() -> None:
    request = service_pb2.SubscribeRequest(table="t", part=service_pb2.Part(count=2))
    progress = Progress(request, {}, Retrier("", None, reached=False), None, None)
    with pytest.raises(feedd.Error, match="upgrade feedd"):
        progress.take(service_pb2.SubscribeResponse(started=service_pb2.Started()))
