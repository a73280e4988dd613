"""Keeps an Iceberg table of revenue by customer, from a table of orders with the columns customer and amount.

spark-submit revenue.py ORDERS REVENUE CHECKPOINT
ORDERS is the table as feedd names it, and REVENUE as Spark does. The checkpoint and the revenue table belong together.
"""

import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming import DataStreamWriter

import feedd.spark

# Spark repeats a micro-batch after a crash. Each row remembers the last one that it has seen, so none counts twice.
# For the same reason, a customer without orders keeps a row.
MERGE = """
MERGE INTO {revenue} AS t
USING (
  SELECT customer, sum(sign * coalesce(amount, 0)) AS revenue, sum(sign) AS orders, {batch}L AS batch
  FROM (SELECT *, if(_change_type IN ('INSERT', 'UPDATE_AFTER'), 1, -1) AS sign FROM order_changes)
  GROUP BY customer
) AS s
ON t.customer <=> s.customer
WHEN MATCHED AND t.batch < s.batch THEN UPDATE SET revenue = t.revenue + s.revenue, orders = t.orders + s.orders, batch = s.batch
WHEN NOT MATCHED THEN INSERT *
"""


def keep_revenue(spark: SparkSession, orders: str, revenue: str, checkpoint: str, end: str = "never") -> DataStreamWriter:
    """With the end "current", a run goes no further than the head that it finds."""
    spark.sql(f"CREATE TABLE IF NOT EXISTS {revenue} (customer string, revenue decimal(28, 2), orders long, batch long) USING iceberg")

    def merge(changes: DataFrame, batch: int) -> None:
        changes.createOrReplaceTempView("order_changes")
        changes.sparkSession.sql(MERGE.format(revenue=revenue, batch=batch))

    changes = spark.readStream.format("feedd").options(columns="customer,amount", maxRowsPerTrigger=10_000_000, end=end).load(orders)
    return changes.writeStream.foreachBatch(merge).option("checkpointLocation", checkpoint)


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    feedd.spark.register(session)
    keep_revenue(session, *sys.argv[1:4]).trigger(processingTime="10 seconds").start().awaitTermination()
