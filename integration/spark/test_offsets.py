"""The stream's offsets, with no JVM: the tests call the reader as Spark 4.1 does."""

import json
import random
import shutil
from collections import Counter

import pytest
from tables import APPENDED, DIVERGED, EMPTY, LAST, LOADED, ROLLED_BACK, TABLES, TRANSACTED, UPSERTED, Versions

import feedd
from feedd._binary import catalog_config
from feedd.spark._source import Source


def source(table, **options):
    made = Source({"path": str(table), **{name: str(value) for name, value in options.items()}})
    made.config = catalog_config(None, None)
    return made


class Query:
    """Keeps offsets and rows as a checkpoint and a sink would."""

    def __init__(self, table, offsets=(), shown=("id", "amount")):
        self._table, self._offsets, self._shown, self.batches = table, list(offsets), shown, []

    def start(self, **options):
        made = source(self._table, **options)
        self._reader = made.streamReader(made.schema())
        if self._offsets:
            self._reader.partitions(self._offsets[-1], self._offsets[-1])
        return self

    def trigger(self):
        """Runs a micro-batch, if there is one."""
        end = json.loads(json.dumps(self._reader.latestOffset()))
        if self._offsets and json.dumps(end) == json.dumps(self._offsets[-1]):
            return False
        self._offsets.append(end)
        self.batches.append(self.last_rows())
        return True

    def last_rows(self):
        start, end = [self._reader.initialOffset(), *self._offsets][-2:]
        batches = (batch for task in self._reader.partitions(start, end) for batch in self._reader.read(task))
        return [(row["_change_type"], *map(row.get, self._shown)) for batch in batches for row in batch.to_pylist()]

    def drain(self):
        while self.trigger():
            pass
        return self

    def held(self):
        rows = Counter()
        for kind, *row in (row for batch in self.batches for row in batch):
            rows[tuple(row)] += 1 if kind == "INSERT" else -1
            assert rows[tuple(row)] >= 0
        return +rows


def rows_of(table):
    return Counter((row["id"], row["amount"]) for row in feedd.changes(table, start="current").read_all()["after"].to_pylist())


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_adds_up_whatever_happens_between_micro_batches(orders, seed):
    chance = random.Random(seed)

    def options():
        bound = chance.choice([{}, {"maxRowsPerTrigger": 1}, {"maxRowsPerTrigger": 3}, {"maxStepsPerTrigger": 1}])
        return {"start": start, "end": "never", "parts": chance.choice([1, 1, 3]), **bound}

    version, start = (EMPTY, LOADED, APPENDED)[seed % 3], ("current", "earliest")[seed % 2]
    orders.reveal(version)
    query = Query(orders.table).start(**options())
    while query.trigger() or version < LAST:
        moved = min(version + chance.randrange(3), LAST)
        orders.reveal(moved)
        if version <= DIVERGED < moved or chance.random() < 0.5:
            assert sorted(query.start(**options()).last_rows()) == sorted(query.batches[-1])
        version = moved
    assert query.held() == rows_of(orders.table)


def test_a_backfill_goes_on_through_a_rollback_and_a_new_column(orders):
    orders.reveal(APPENDED)
    query = Query(orders.table).start(maxRowsPerTrigger=1, end="never")
    while not query.held():
        assert query.trigger()
    assert query.held() != rows_of(orders.table)
    orders.reveal(LAST)
    with pytest.raises(feedd.Error, match="cursor"):
        query.start(maxRowsPerTrigger=1, end="never", filter="id > 1").last_rows()
    assert query.start(maxRowsPerTrigger=2, end="never").drain().held() == rows_of(orders.table)


def test_a_micro_batch_ends_before_a_transaction_that_does_not_fit(orders):
    orders.reveal(LOADED)
    query = Query(orders.table).start(start="latest", maxStepsPerTrigger=2, end="never").drain()
    orders.reveal(APPENDED)
    assert [len(batch) for batch in query.drain().batches] == [0, 3, 4, 1]


def test_a_start_that_moves_is_found_once(orders):
    orders.reveal(UPSERTED)
    query = Query(orders.table).start(start="main").drain()
    orders.reveal(TRANSACTED)
    assert query.start(start="main").last_rows() == []
    assert [len(batch) for batch in query.drain().batches] == [0, 4]


def test_a_position_expires_while_the_query_is_stopped(tmp_path):
    table = Versions(shutil.copytree(TABLES / "expired", tmp_path / "table"), tmp_path)
    table.reveal(2)
    query = Query(table.table).start(start="latest").drain()
    table.reveal(10)
    with pytest.raises(feedd.Error, match="has expired"):
        query.start().trigger()


@pytest.mark.parametrize(("start", "rows"), [("current", 5), ("earliest", 7), ("latest", 0), (6948262804477403638, 3)])
def test_a_first_micro_batch_without_an_origin_is_repeated(start, rows):
    *_, total = feedd._binary.Command(str(TABLES / "flights"), "{}", {}).dry_run({"from": "latest"})
    query = Query(TABLES / "flights", [{"cursor": total["cursor"]}]).start(start=start)
    assert len(query.last_rows()) == rows
    assert not query.trigger()


@pytest.fixture
def flights(tmp_path):
    """The table before its update."""
    table = Versions(shutil.copytree(TABLES / "flights", tmp_path / "flights"), tmp_path)
    table.reveal(2)
    return table


def edit(table, version, change):
    """Makes a version the newest, with other metadata."""
    table.reveal(version)
    path = table.table / f"metadata/v{version}.metadata.json"
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def test_a_reset_without_a_snapshot_is_not_passed_over(flights):
    query = Query(flights.table).start().drain()
    swapped = json.dumps([{"field-id": 1, "names": ["origin"]}, {"field-id": 3, "names": ["flight"]}])
    edit(flights, 2, lambda metadata: metadata["properties"].update({"schema.name-mapping.default": swapped}))
    with pytest.raises(feedd.Error, match="empty the copy"):
        query.trigger()


@pytest.mark.parametrize("options", [{"columns": "flight", "filter": "{} > 40"}, {"columns": "flight,{}"}])
def test_a_name_passes_to_another_column(flights, options):
    def naming(column):
        return {name: value.format(column) for name, value in options.items()}

    def pass_on(metadata):
        *others, delay = metadata["schemas"][0]["fields"]
        metadata["schemas"].append({"type": "struct", "schema-id": 1, "fields": [*others, delay | {"name": "old"}, delay | {"id": 5}]})
        metadata.update({"current-schema-id": 1, "last-column-id": 5})

    query = Query(flights.table, shown=["flight"]).start(**naming("delay_min")).drain()
    edit(flights, 3, pass_on)
    with pytest.raises(feedd.Error, match="has passed to another column"):
        query.start(**naming("delay_min")).trigger()
    assert ("INSERT", "LH400") in query.start(**naming("old")).last_rows()


def test_a_cursor_within_a_step_is_refused(orders):
    orders.reveal(ROLLED_BACK)
    with feedd._binary.Command(str(orders.table), "{}", {})._run({"format": "jsonl"}) as output:
        cursor = next(event["cursor"] for event in map(json.loads, output.readlines()) if event["op"] == "insert")
    made = source(orders.table, start=cursor)
    for begin in made.reader(made.schema()).partitions, Query(orders.table).start(start=cursor).trigger:
        with pytest.raises(feedd.Error, match="within a step"):
            begin()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"maxRowsPerTrigger": 5}, "availableNow stops after one micro-batch"),
        ({"maxStepsPerTrigger": 0}, "a whole number above 0"),
        ({"parts": 65537}, "at most 65536"),
        ({"end": "2h"}, "cannot end at '2h'"),
        ({"net": True}, "a stream takes neither"),
        ({"strat": 1}, "there is no option 'strat'"),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(feedd.Error, match=error):
        Query(TABLES / "flights").start(**options)


@pytest.mark.parametrize(
    ("megabytes", "split", "tasks"),
    [([140], "ranges", 4), ([140], "hash", 1), ([1000], "files", 8), ([200] * 8, "files", 8), ([1] * 20, "files", 2)],
)
def test_tasks_keep_the_cores_busy(megabytes, split, tasks):
    made = source(TABLES / "flights")
    made.cores = 8
    steps = [{"step": "commit", "snapshot_id": "1", "bytes": size << 20, "split": split, "suggested_parts": 1} for size in megabytes]
    assert len(made.reader(made.schema())._tasks(steps)) == tasks
