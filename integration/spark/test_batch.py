"""Ranges, against Iceberg's own reader and the conformance cases. The first test leaves one worker, which also makes the rest quicker."""

import gzip
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
from cluster import wait_for
from pyspark.sql import DataFrame, functions
from tables import CASES, TABLES, needs_cases, read

import feedd.spark

# The cases that Spark wrote by copy-on-write, and the options to read them with. The view cannot compare maps or variants.
COPY_ON_WRITE = {
    "core/books": {"key": "book_id", "parts": 3},
    "core/codecs": {},
    "core/duplicates": {"parts": 2},
    "core/empty": {},
    "core/empty_commits": {},
    "core/expired": {"start": 8711066517810519436},
    "core/identifier_fields": {"parts": 2},  # With its key, the view fails on two rows that share one.
    "core/lookalikes": {},
    "core/orders_v1_cow": {"key": "order_id"},
    "core/orders_v2_cow": {},
    "core/orders_v3_cow": {},
    "core/replaced": {},
    "core/schema_evolution_cow": {},
    "formats/mixed_formats": {},
}
# Position deletes, deletion vectors and equality deletes. Then PyIceberg's overwrites, and a faulty compaction, which the view would skip.
OTHERS = {
    "core/orders_v2_mor": {},
    "core/pos_repeats": {},
    "core/orders_v3_dv": {},
    "core/dv_changes": {},
    "core/flink_upsert": {"parts": 2},
    "core/eq_keys": {},
    "core/eq_partitions": {},
    "core/resurrection": {},
    "core/pyiceberg_upsert": {},
    "core/lossy_rewrite": {},
}


def as_json(frame, columns=("*",)):
    microseconds = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
    options = {"ignoreNullFields": "false", "timestampFormat": microseconds, "timestampNTZFormat": microseconds}
    return frame.select(functions.to_json(functions.struct(*columns), options).alias("row"))


def bag(frame):
    return Counter(row for (row,) in as_json(frame).collect())


def bags(frames):
    """Reads all the frames in one job."""
    labelled = (as_json(frame).withColumn("label", functions.lit(label)) for label, frame in frames.items())
    found = {label: Counter() for label in frames}
    for row, label in reduce(DataFrame.union, labelled).collect():
        found[label][row] += 1
    return found


def changelog_view(spark, case, options):
    name = case.partition("/")[2]
    arguments = f"table => 'cases.db.{name}', changelog_view => '{name}'"
    if "key" in options:
        arguments += f", identifier_columns => array('{options['key']}')"
    if "start" in options:
        arguments += f", options => map('start-snapshot-id', '{options['start']}')"
    spark.sql(f"CALL cases.system.create_changelog_view({arguments})")
    return spark.table(name)


def as_text(row):
    return frozenset((name, str(value)) for name, value in row.items() if name != "_change_ordinal")


def expected_rows(case):
    with gzip.open(CASES / case / "expected.jsonl.gz") as lines:
        steps = [json.loads(line, parse_float=str) for line in lines]
    return Counter(
        as_text(row | {"_change_type": kind, "_commit_snapshot_id": step["to"]})
        for step in steps
        if step["kind"] == "commit"
        for kind, side in (("DELETE", "deleted"), ("INSERT", "inserted"))
        for row in step[side]
    )


@needs_cases
def test_conformance_while_a_worker_is_killed(spark, cluster, tmp_path):
    ours = {case: read(spark, CASES / case, **options) for case, options in (COPY_ON_WRITE | OTHERS).items()}
    # From its tenth run on, the worker's feedd gives its rows and does not end, so a task is under way when the worker goes.
    doomed, stalled = cluster.workers[1], tmp_path / "stalled"
    stall = f"touch {stalled}; for i in $(seq 2400); do [ -e {stalled} ] && sleep 0.1; done; exit 1"
    doomed.install(f'"$TEST_FEEDD" "$@" || exit; [ $(wc -l <{doomed.home}/arguments) -lt 10 ] || {{ {stall}; }}')
    with ThreadPoolExecutor() as pool:
        job = pool.submit(bags, ours)
        wait_for(lambda: stalled.exists() or job.done())
        assert not job.done(), job.exception()
        doomed.kill()
        stalled.unlink()
        found = job.result()

    for case in OTHERS:
        assert Counter(as_text(json.loads(row, parse_float=str)) for row in found[case].elements()) == expected_rows(case), case
    views = {case: changelog_view(spark, case, options) for case, options in COPY_ON_WRITE.items()}
    assert {case: ours[case].dtypes for case in views} == {case: view.dtypes for case, view in views.items()}
    wanted = bags(views)
    assert [case for case, rows in wanted.items() if not rows] == ["core/empty"]
    assert {case: (found[case] - rows, rows - found[case]) for case, rows in wanted.items() if rows != found[case]} == {}


@needs_cases
def test_types_that_the_view_cannot_compare_add_up_to_the_table(spark):
    names = {"core/types": "types", "formats/types_avro": "types_avro", "formats/types_orc": "types_orc", "formats/variant": "variant"}
    frames = {}
    for case, name in names.items():
        changes, table = read(spark, CASES / case), spark.table(f"cases.db.{name}")
        frames[f"{name} table"] = table
        for kind in ("INSERT", "DELETE"):
            frames[f"{name} {kind}"] = changes.where(changes._change_type == kind).select(table.columns)
    found = bags(frames)
    for name in names.values():
        assert found[f"{name} DELETE"]
        assert found[f"{name} INSERT"] == found[f"{name} DELETE"] + found[f"{name} table"], name


def test_sparks_shuffle_cancels_rewritten_rows(spark):
    table = TABLES / "duplicates"
    assert bag(feedd.spark.read_shuffled(spark, str(table), parts=2)) == bag(read(spark, table)) != Counter()


@needs_cases
def test_sparks_shuffle_is_not_given_variants(spark):
    with pytest.raises(feedd.Error, match="cannot compare the variants"):
        feedd.spark.read_shuffled(spark, str(CASES / "formats/variant"))


def test_a_querys_filter_does_not_reach_the_next(spark):
    changes = read(spark, TABLES / "flights")
    assert [changes.where("flight = 'LH400'").count(), changes.count()] == [3, 7]


def test_the_options_choose_columns_and_rows(spark):
    narrow = read(spark, TABLES / "flights", net=True, columns="flight,delay_min", filter="delay_min > 10")
    assert sorted(row[:-2] for row in narrow.collect()) == [("BA117", 12, "INSERT"), ("LH400", 53, "INSERT")]


@pytest.mark.parametrize(("columns", "count"), [("id,info", 2), ("id,info.aa", 0)])
def test_a_nested_column_hides_changes_to_its_siblings(spark, columns, count):
    snapshots = json.loads((TABLES / "schema_evolution_cow/metadata/v23.metadata.json").read_text())["snapshots"]
    steps = {"start": snapshots[-3]["snapshot-id"], "end": snapshots[-2]["snapshot-id"]}
    assert read(spark, TABLES / "schema_evolution_cow", columns=columns, **steps).count() == count
