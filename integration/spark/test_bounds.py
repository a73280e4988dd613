"""Bounded micro-batches in a real query. It also runs on the latest Spark, which tells the source much more than 4.1 does."""

import pyspark
from tables import APPENDED, DIVERGED, LOADED

HAS_AVAILABLE_NOW = not pyspark.__version__.startswith("4.1.")


def test_every_micro_batch_is_bounded_through_restarts(spark, orders, tmp_path):
    def run(meanwhile=None):
        batches = []

        def take(rows, _):
            batches.append(sorted(row.id if row._change_type == "INSERT" else -row.id for row in rows.collect()))
            if meanwhile:
                orders.reveal(meanwhile)

        options = {"maxRowsPerTrigger": 2, "maxStepsPerTrigger": 1} | ({} if HAS_AVAILABLE_NOW else {"end": "current"})
        changes = spark.readStream.format("feedd").options(**options).load(str(orders.table))
        writer = changes.writeStream.foreachBatch(take).option("checkpointLocation", str(tmp_path))
        query = (writer.trigger(availableNow=True) if HAS_AVAILABLE_NOW else writer).start()
        try:
            if HAS_AVAILABLE_NOW:
                assert query.awaitTermination(240)
            else:
                query.processAllAvailable()
        finally:
            query.stop()
        return batches

    # The backfill is cut in two, by bytes, and the run does not go on to the commits that come meanwhile.
    orders.reveal(LOADED)
    first, second = run(meanwhile=APPENDED)
    assert first and second and sorted(first + second) == [1, 2, 3, 4]

    # The second micro-batch is a transaction of two steps.
    assert run() == [[-1, 1, 5], [-4, -3, -2, 3], [7]]

    # The last one comes again after a crash, although it has been rolled back since. Then it is undone.
    for name in ("4", ".4.crc"):
        (tmp_path / "commits" / name).unlink(missing_ok=name.endswith("crc"))
    orders.reveal(DIVERGED)
    assert run() == [[7], [-7, -3, 2, 3, 4], [-5, -4, 4]]
