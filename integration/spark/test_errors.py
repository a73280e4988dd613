"""Bad input fails the query with one clear error, and secrets stay out of sight."""

import json

import pyarrow.fs
import pytest
from cluster import wait_for
from tables import DIVERGED, LAST, TABLES, WAREHOUSE, read

import feedd.spark


def test_an_expired_range(spark):
    first = json.loads((TABLES / "expired/metadata/v2.metadata.json").read_text())["current-snapshot-id"]
    with pytest.raises(Exception, match=f"snapshot {first} has expired.*the oldest usable snapshot is"):
        read(spark, TABLES / "expired", start=first).collect()


def test_a_schema_change_within_a_stream(spark, orders, tmp_path):
    def start():
        changes = spark.readStream.format("feedd").option("start", "latest").load(str(orders.table))
        writer = changes.writeStream.foreachBatch(lambda rows, _: found.extend(row[:4] for row in rows.collect()))
        return writer.option("checkpointLocation", str(tmp_path))

    found = []
    orders.reveal(DIVERGED)
    query = start().start()
    try:
        query.processAllAvailable()
        orders.reveal(LAST)
        with pytest.raises(Exception, match="has changed within the stream: load the stream again"):
            query.awaitTermination(240)
    finally:
        query.stop()
    assert found == []
    assert start().trigger(availableNow=True).start().awaitTermination(240)
    assert found == [(6, "e", 60, None)]


def test_a_type_that_spark_lacks(spark):
    table = WAREHOUSE / "db/clocks"
    with pytest.raises(Exception, match="column 'at' holds the type time, which Spark lacks: leave it out with the option columns"):
        read(spark, table)
    assert [row.id for row in read(spark, table, columns="id").collect()] == [1]


def test_an_executor_without_the_binary(spark, cluster):
    for worker in cluster.workers:
        worker.binary.unlink()
    try:
        with pytest.raises(Exception, match=r"the feedd binary is missing on .*: install feedd's platform wheel there"):
            read(spark, TABLES / "flights").collect()
    finally:
        for worker in cluster.workers:
            worker.install()


def test_credentials(spark, cluster, store, tmp_path):
    keys = {name: store[name] for name in ("s3.access-key-id", "s3.secret-access-key")}
    key, secret = keys.values()
    s3 = pyarrow.fs.S3FileSystem(access_key=key, secret_key=secret, endpoint_override=store["s3.endpoint"], region=store["s3.region"])
    pyarrow.fs.copy_files(str(TABLES / "flights"), "lake/warehouse/db/flights", destination_filesystem=s3)
    table = "s3://lake/warehouse/db/flights"

    # Only the driver's machine has credentials, so the range is planned, and its task fails.
    (tmp_path / "credentials").write_text(f"[default]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
    cluster.master.install(f'AWS_SHARED_CREDENTIALS_FILE={tmp_path}/credentials exec "$TEST_FEEDD" "$@"')
    feedd.spark.register(spark, properties={name: value for name, value in store.items() if name not in keys}, name="keyless")
    changes = spark.read.format("keyless").load(table)
    assert changes.rdd.getNumPartitions() == 1
    with pytest.raises(Exception, match=r"no AWS credentials were found: set s3\.access-key-id"):
        changes.collect()
    cluster.master.install()

    feedd.spark.register(spark, properties=store, name="keyed")
    changes = spark.read.format("keyed").load(table)
    assert len(changes.collect()) == 7
    stream = spark.readStream.format("keyed").load(table).writeStream.format("noop")
    query = stream.option("checkpointLocation", str(cluster.folder / "checkpoint")).trigger(availableNow=True).start()
    assert query.awaitTermination(240)
    assert query.lastProgress.numInputRows == 5

    # The event log is what the UI shows. Beside it are each machine's command lines and logs, and the checkpoint.
    def written():
        return b"".join(path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file())

    wait_for(lambda: all(text.encode() in written() for text in ("BatchScan keyed", query.runId)))
    assert f"-- {table}".encode() in written()
    assert secret.encode() not in written()
    assert secret not in changes._jdf.queryExecution().toString() + query.lastProgress.json
