"""A Spark source for the row changes of Apache Iceberg tables. Each task runs the feedd binary on its executor.

feedd.spark.register(spark, catalog="http://localhost:8181")
spark.read.format("feedd").load("db.flights").show()
"""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions, types

from feedd._binary import catalog_config
from feedd._errors import Error
from feedd.spark._rows import CHANGE_TYPE
from feedd.spark._source import Source

__all__ = ["read_shuffled", "register"]

# Spark's JSON keeps only milliseconds by default.
_MICROSECONDS = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}


def register(spark: SparkSession, catalog: Any = None, properties: Mapping[str, object] | None = None, *, name: str = "feedd") -> None:
    """Adds the format `name` to a session. `catalog` and `properties` are those of `feedd.changes`.

    They travel with the tasks' code, and not as options, which Spark may show in plans and in its UI.
    """
    # A session of Spark Connect has no context.
    cores = spark.sparkContext.defaultParallelism if hasattr(spark, "sparkContext") else 1
    members = {"config": catalog_config(catalog, properties), "format_name": name, "cores": cores}
    spark.dataSource.register(type("FeeddSource", (Source,), members))


def read_shuffled(spark: SparkSession, table: str, *, name: str = "feedd", **options: Any) -> DataFrame:
    """Reads a range as deletes and inserts, and has Spark's shuffle cancel the rows that were only rewritten.

    No file is then read twice, however a commit has moved rows among files.
    """
    rows = spark.read.format(name).options(**options, unpaired=True).load(table)
    values = [field for field in rows.schema if field.name != CHANGE_TYPE]
    # Numbered, since a table's own names may hold any character.
    numbered = rows.toDF(*(CHANGE_TYPE if field.name == CHANGE_TYPE else f"c{values.index(field)}" for field in rows.schema))
    groups = []
    for i, field in enumerate(values):
        if _holds(field.dataType, types.VariantType):
            raise Error(
                f"Spark cannot compare the variants in {field.name!r}: use the option columns to leave it out, or spark.read", "UNSUPPORTED"
            )
        groups.append(functions.col(f"c{i}"))
        # Spark groups -0.0 with 0.0. Their text tells them apart.
        if _holds(field.dataType, types.FloatType, types.DoubleType):
            groups.append(functions.to_json(functions.struct(f"c{i}"), _MICROSECONDS))
    sign = functions.when(functions.col(CHANGE_TYPE) == "INSERT", 1).otherwise(-1)
    row = functions.first(functions.struct(*(f"c{i}" for i in range(len(values)))))
    totals = numbered.groupBy(*(group.alias(f"g{i}") for i, group in enumerate(groups))).agg(
        row.alias("row"), functions.sum(sign).alias("n")
    )
    copies = totals.where("n != 0").selectExpr("row", "explode(array_repeat(if(n > 0, 'INSERT', 'DELETE'), int(abs(n)))) AS kind")
    return copies.select(*("kind" if field.name == CHANGE_TYPE else f"row.c{values.index(field)}" for field in rows.schema)).toDF(
        *rows.columns
    )


def _holds(kind: types.DataType, *wanted: type) -> bool:
    """Says whether a type is one of the wanted, or has one of them at any depth."""
    if isinstance(kind, types.StructType):
        return any(_holds(field.dataType, *wanted) for field in kind)
    if isinstance(kind, types.MapType):
        return _holds(kind.keyType, *wanted) or _holds(kind.valueType, *wanted)
    if isinstance(kind, types.ArrayType):
        return _holds(kind.elementType, *wanted)
    return isinstance(kind, wanted)
