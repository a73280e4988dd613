"""The Spark source against Iceberg's own reader and the conformance cases. The first test leaves one worker."""

import gzip
import json
import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from revenue import keep_revenue

import feedd.spark

CASES, WAREHOUSE = Path(os.environ["TEST_CASES"]), Path(os.environ["TEST_WAREHOUSE"])


def read(spark, table, **options):
    return spark.read.format("feedd").options(**options).load(str(table))


def bag(frame):
    return Counter(map(repr, frame.collect()))


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def expected_and_read(frame, rows, case):
    """Returns a case's commits and the rows that were read, as bags of JSON values."""
    with gzip.open(CASES / case / "expected.jsonl.gz") as lines:
        steps = [step for step in map(json.loads, lines) if step["kind"] == "commit"]
    names = frame.columns[:-3]
    expected = Counter(
        (int(step["to"]), kind, *(str(row[name]) for name in names))
        for step in steps
        for kind, side in (("DELETE", "deleted"), ("INSERT", "inserted"))
        for row in step[side]
    )
    return expected, Counter((row._commit_snapshot_id, row._change_type, *(str(row[name]) for name in names)) for row in rows)


def test_a_worker_is_killed_during_the_job(cluster, tmp_path):
    doomed, begun = cluster.workers[1], tmp_path / "begun"
    doomed.binary.unlink()
    stall = f"touch {begun}; for i in $(seq 2400); do [ -e {begun} ] && sleep 0.1; done"
    doomed.binary.write_text(f'#!/bin/sh\n"$TEST_FEEDD" "$@"; {stall}; exit 1\n')
    doomed.binary.chmod(0o755)
    frame = read(cluster.spark, CASES / "core/flink_upsert", parts=2)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(frame.collect)
        wait_for(lambda: begun.exists() or job.done())
        doomed.kill()
        rows = job.result()
        begun.unlink()
    expected, found = expected_and_read(frame, rows, "core/flink_upsert")
    assert found == expected


@pytest.mark.parametrize("case", ["core/orders_v2_mor", "core/orders_v3_dv", "core/eq_keys"])
def test_every_kind_of_delete(spark, case):
    frame = read(spark, CASES / case)
    expected, found = expected_and_read(frame, frame.collect(), case)
    assert found == expected


def test_copy_on_write_equals_the_changelog_view(spark):
    for statement in [
        "CREATE TABLE lake.db.cow USING iceberg AS SELECT id, id % 3 AS n, 0d AS x, array(named_struct('k', id)) AS m "
        "FROM range(0, 30, 1, 2)",
        "UPDATE lake.db.cow SET n = 7 WHERE id % 10 = 3",
        "CALL lake.system.rewrite_data_files(table => 'lake.db.cow', options => map('rewrite-all', 'true'))",
        "INSERT OVERWRITE lake.db.cow SELECT id + 2, id % 3 + if(id < 20, 2, 0), 0d, array(named_struct('k', id + 2)) "
        "FROM range(0, 30, 1, 2)",
    ]:
        spark.sql(statement)
    table = WAREHOUSE / "db/cow"

    spark.sql("CALL lake.system.create_changelog_view(table => 'lake.db.cow', changelog_view => 'plain')")
    ours, theirs = read(spark, table), spark.table("plain")
    assert ours.dtypes == theirs.dtypes
    wanted = bag(theirs)
    assert ours.where("id = 3").count() > 0
    assert bag(ours) == wanted
    assert bag(feedd.spark.read_shuffled(spark, str(table), parts=2)) == wanted

    spark.sql(
        "CALL lake.system.create_changelog_view(table => 'lake.db.cow', changelog_view => 'keyed', identifier_columns => array('id'))"
    )
    assert bag(read(spark, table, key="id", parts=2)) == bag(spark.table("keyed"))

    narrow = read(spark, table, net=True, columns="id,n", filter="id < 9").select("id", "n")
    assert bag(narrow) == bag(spark.sql("SELECT id, n FROM lake.db.cow WHERE id < 9"))


@pytest.mark.parametrize("case", ["core/schema_evolution_cow", "core/types", "formats/variant"])
def test_a_history_adds_up_in_the_last_schema(spark, case):
    frame = read(spark, CASES / case)
    held = Counter()
    for kind, row in frame.selectExpr("_change_type", f"to_json(struct(`{'`, `'.join(frame.columns[:-3])}`))").collect():
        held[row] += 1 if kind == "INSERT" else -1
    assert min(held.values()) >= 0
    assert held.total() == feedd.changes(CASES / case, start="current").read_all().num_rows > 0


class Versions:
    """Plays the life of the table of orders."""

    def __init__(self, hidden):
        self.table, self._hidden = WAREHOUSE / "db/orders", hidden
        hidden.mkdir()
        for path in self.table.glob("metadata/v*"):
            shutil.move(path, hidden)

    def reveal(self, version):
        metadata = self.table / "metadata"
        for number in range(1, version + 1):
            if (path := self._hidden / f"v{number}.metadata.json").exists():
                shutil.move(path, metadata)
        (self._hidden / "hint").write_text(str(version))
        shutil.move(self._hidden / "hint", metadata / "version-hint.text")


def test_streams(spark, tmp_path):
    orders, checkpoint = Versions(WAREHOUSE / "hidden"), tmp_path / "revenue"

    def check_revenue():
        query = keep_revenue(spark, str(orders.table), "lake.db.revenue", str(checkpoint)).trigger(availableNow=True).start()
        query.awaitTermination()
        kept = spark.sql("SELECT customer, bigint(revenue) AS revenue, orders FROM lake.db.revenue WHERE orders != 0 OR revenue != 0")
        assert bag(kept) == bag(spark.sql("SELECT customer, sum(amount) AS revenue, count(*) AS orders FROM lake.db.orders GROUP BY 1"))

    batches = []
    orders.reveal(2)
    stream = spark.readStream.format("feedd").options(start="latest", maxStepsPerTrigger=1).load(str(orders.table))
    writer = stream.writeStream.foreachBatch(lambda rows, _: batches.append(sorted((row._change_type, row.id) for row in rows.collect())))
    query = writer.option("checkpointLocation", str(tmp_path / "steps")).trigger(processingTime="1 second").start()
    try:
        wait_for(lambda: batches or not query.isActive)
        check_revenue()
        orders.reveal(4)
        wait_for(lambda: len(batches) == 3 or not query.isActive)
        first, second = [("DELETE", 1), ("INSERT", 1), ("INSERT", 5)], [("DELETE", 2), ("DELETE", 3), ("DELETE", 4), ("INSERT", 3)]
        assert batches == [[], first, second], query.exception()
        check_revenue()

        # The job crashes after its MERGE, and the table is rolled back meanwhile. Spark repeats that micro-batch first.
        for name in ("1", ".1.crc"):
            (checkpoint / "commits" / name).unlink()
        orders.reveal(6)
        keep_revenue(spark, str(orders.table), "lake.db.revenue", str(checkpoint)).trigger(availableNow=True).start().awaitTermination()
        check_revenue()

        orders.reveal(8)
        with pytest.raises(Exception, match="has changed within the stream"):
            query.awaitTermination(240)
    finally:
        query.stop()


def test_bad_input(spark):
    with pytest.raises(Exception, match="there is no option 'strat'"):
        read(spark, CASES / "core/flights", strat="1")
    with pytest.raises(Exception, match="which Spark lacks"):
        read(spark, CASES / "formats/types_v3")
    with pytest.raises(Exception, match="snapshot 12345"):
        read(spark, CASES / "core/flights", start=12345).collect()
    moving = spark.readStream.format("feedd").option("start", "2h").load(str(CASES / "core/flights"))
    with pytest.raises(Exception, match="which may move"):
        moving.writeStream.format("noop").trigger(availableNow=True).start().awaitTermination()


def test_a_nested_column_hides_changes_to_its_siblings(spark):
    steps = {"start": 2813026031195562585, "end": 5003851201214211714}
    assert read(spark, CASES / "core/schema_evolution_cow", columns="id,info", **steps).count() == 2
    assert read(spark, CASES / "core/schema_evolution_cow", columns="id,info.aa", **steps).count() == 0


def test_an_executor_without_the_binary(cluster):
    cluster.workers[0].binary.unlink()
    with pytest.raises(Exception, match="the feedd binary is missing on"):
        read(cluster.spark, CASES / "core/flights").collect()


def test_no_secret_reaches_what_the_ui_shows(cluster):
    events = "".join(path.read_text() for path in cluster.events.rglob("events_*"))
    assert "BatchScan feedd" in events
    assert cluster.secret not in events
