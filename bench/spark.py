"""Races the Spark source against Spark's own ways to a table's changes, in one local session.

    PYTHONPATH=clients/python/src python bench/spark.py [--runs N] TABLE_FOLDER...

It needs PySpark with Iceberg's runtime, and feedd on the PATH. Each table is a Hadoop table, of which the last commit is read.
The rival is create_changelog_view, or the subtraction of snapshots if the table has delete files, which that view refuses.
Each run builds its DataFrame anew and discards the rows. A first run, which is not timed, warms both up and compares their rows.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession, functions

import feedd.spark

Contestant = Callable[[], DataFrame]


def open_session(scratch: str) -> SparkSession:
    # Spark's workers would take the first Python on the PATH.
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": scratch,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", 4 * spark.sparkContext.defaultParallelism)
    feedd.spark.register(spark)
    return spark


def contestants(spark: SparkSession, catalog: str, folder: Path) -> dict[str, Contestant]:
    spark.conf.set(f"spark.sql.catalog.{catalog}", "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set(f"spark.sql.catalog.{catalog}.type", "hadoop")
    spark.conf.set(f"spark.sql.catalog.{catalog}.warehouse", str(folder.parent.parent))
    table = f"{catalog}.`{folder.parent.name}`.`{folder.name}`"
    last = spark.sql(f"SELECT * FROM {table}.snapshots ORDER BY committed_at DESC").first()

    def source() -> DataFrame:
        return spark.read.format("feedd").option("start", last.parent_id).load(str(folder))

    def changelog() -> DataFrame:
        start = f"map('start-snapshot-id', '{last.parent_id}')"
        spark.sql(f"CALL {catalog}.system.create_changelog_view(table => '{table}', changelog_view => 'changes', options => {start})")
        return spark.table("changes")

    def subtraction() -> DataFrame:
        old, new = (spark.sql(f"SELECT * FROM {table} VERSION AS OF {snapshot}") for snapshot in (last.parent_id, last.snapshot_id))
        deleted = old.exceptAll(new).withColumn("_change_type", functions.lit("DELETE"))
        return deleted.union(new.exceptAll(old).withColumn("_change_type", functions.lit("INSERT")))

    if int(last.summary.get("total-delete-files", 0)):
        return {"feedd": source, "EXCEPT ALL": subtraction}
    return {"feedd": source, "create_changelog_view": changelog}


def digest(changes: DataFrame) -> tuple[int, int]:
    """Returns the number of rows, and a sum of their hashes."""
    rows = changes.drop("_change_ordinal", "_commit_snapshot_id")
    count, total = rows.selectExpr("count(*)", "sum(hash(*))").first()
    return count, total


def seconds(contestant: Contestant) -> float:
    start = time.perf_counter()
    contestant().write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start


def race(name: str, field: dict[str, Contestant], runs: int) -> None:
    digests = {who: digest(contestant()) for who, contestant in field.items()}
    if len(set(digests.values())) > 1:
        raise SystemExit(f"{name}: the rows differ, by count and hash: {digests}")
    # They take turns, so that other load on the machine falls on both.
    rounds = [[seconds(contestant) for contestant in field.values()] for _ in range(runs)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    _, rival = field
    print(f"{name}: {digests['feedd'][0]:,} rows, feedd {ours:.2f} s, {rival} {theirs:.2f} s, {theirs / ours:.1f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE_FOLDER")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each, of which the median counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, open_session(scratch) as spark:
        for i, folder in enumerate(arguments.tables):
            race(folder.name, contestants(spark, f"lake{i}", folder.resolve()), arguments.runs)


if __name__ == "__main__":
    main()
