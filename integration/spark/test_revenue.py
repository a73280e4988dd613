"""The example job."""

from revenue import keep_revenue
from tables import APPENDED, DIVERGED, LOADED


def test_the_revenue_equals_a_recomputation(spark, orders, tmp_path):
    def run_to(version):
        orders.reveal(version)
        query = keep_revenue(spark, str(orders.table), "lake.db.revenue", str(tmp_path), end="current").start()
        try:
            query.processAllAvailable()
        finally:
            query.stop()
        kept = spark.sql("SELECT customer, bigint(revenue), orders FROM lake.db.revenue WHERE orders != 0 OR revenue != 0")
        wanted = spark.sql("SELECT customer, sum(amount), count(*) FROM lake.db.orders GROUP BY 1")
        assert sorted(map(tuple, kept.collect()), key=repr) == sorted(map(tuple, wanted.collect()), key=repr)

    run_to(LOADED)
    run_to(APPENDED)
    # The job crashes after its MERGE, and the table is rolled back meanwhile. Spark repeats that micro-batch first.
    for name in ("1", ".1.crc"):
        (tmp_path / "commits" / name).unlink()
    run_to(DIVERGED)
