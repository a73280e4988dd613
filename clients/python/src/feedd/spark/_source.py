"""The data source, and its reader of a range."""

from functools import cached_property

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceStreamReader
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from feedd.spark._options import Options, invalid
from feedd.spark._rows import Rows
from feedd.spark._stream import StreamReader
from feedd.spark._tasks import Reader, Task
from feedd.spark._worker import forget_archive_importers


class Source(DataSource):
    """`register` makes a subclass with a name and a catalog."""

    config: str
    format_name: str
    cores: int = 1

    @classmethod
    def name(cls) -> str:
        return cls.format_name

    @cached_property
    def _options(self) -> Options:
        return Options(self.options, self.config, self.cores)

    @cached_property
    def _feed(self) -> pa.Schema:
        return self._options.command.schema()

    def schema(self) -> StructType:
        forget_archive_importers()
        return from_arrow_schema(Rows(self._feed).schema, prefer_timestamp_ntz=True)

    def reader(self, schema: StructType) -> DataSourceReader:
        return BatchReader(self._checked(schema), self._feed)

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        return StreamReader(self._checked(schema), self._feed)

    def _checked(self, schema: StructType) -> Options:
        if schema.simpleString() != self.schema().simpleString():
            raise invalid("the schema is not the table's: leave schema() out, and choose columns with the option columns")
        return self._options


class BatchReader(Reader, DataSourceReader):
    """It must not have pushFilters. Spark keeps one reader for each load(), so a query's filters would drop rows from the others."""

    def partitions(self) -> list[Task]:
        options = self._options
        return self._tasks(list(options.command.steps({"from": options.start, "to": options.end, "net": options.net})))
