"""The tables that the tests read."""

import os
import shutil
from pathlib import Path

import pytest

TABLES = Path(__file__).parents[2] / "testdata/tables"
WAREHOUSE = Path(os.environ["TEST_WAREHOUSE"])
CASES = Path(os.environ.get("TEST_CASES", ""))
needs_cases = pytest.mark.skipif(not os.environ.get("TEST_CASES"), reason="the conformance tables are not in ../shared")

# Versions of the table of orders, which spark_test.go writes.
EMPTY, LOADED, UPSERTED, TRANSACTED, APPENDED, ROLLED_BACK, DIVERGED, WIDENED, LAST = range(1, 10)


class Versions:
    """Plays the life of a Hadoop table."""

    def __init__(self, table, hidden):
        self.table, self._hidden = table, hidden

    def reveal(self, version):
        """Makes this version the newest."""
        metadata = self.table / "metadata"
        files = {int(path.name[1:].split(".")[0]): path for folder in (metadata, self._hidden) for path in folder.glob("v*.metadata.json")}
        for number, path in sorted(files.items()):
            shutil.move(path, (metadata if number <= version else self._hidden) / path.name)
        (self._hidden / "hint").write_text(str(version))
        shutil.move(self._hidden / "hint", metadata / "version-hint.text")


def read(spark, table, **options):
    return spark.read.format("feedd").options(**options).load(str(table))
