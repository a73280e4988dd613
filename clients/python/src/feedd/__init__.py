"""Subscribe to the row changes of Apache Iceberg tables that feedd serves.

with feedd.Client("127.0.0.1:7470") as client:
    for step in client.subscribe("db.flights").steps():
        print(step.removed.num_rows, step.added.num_rows)

`feedd.changes` reads a table with no server, and `feedd.spark` is a source for Spark.
"""

from feedd._changes import changes
from feedd._client import AsyncClient, Client
from feedd._errors import Error
from feedd._events import Author, Change, Counts, Event, Mark, Step, StepInfo
from feedd._stream import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Author",
    "Change",
    "Client",
    "Counts",
    "Error",
    "Event",
    "Mark",
    "Step",
    "StepInfo",
    "Stream",
    "changes",
]
