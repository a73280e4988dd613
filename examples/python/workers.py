"""One of any number of workers that share a table, and copy it into a SQLite file. Each key is with one worker at a time.

pip install ./clients/python
for i in 1 2 3 4; do python examples/python/workers.py & done
"""

import argparse
import asyncio
import json
import sqlite3

import feedd


def apply(database: sqlite3.Connection, step: feedd.Step, key: str) -> None:
    """A step that a dead worker has not acknowledged comes again, so applying it twice must do no harm."""
    with database:
        if step.truncate:  # which concerns only the step's own shard
            database.execute("DELETE FROM copy WHERE shard = ?", [step.info.shard])
        database.executemany("DELETE FROM copy WHERE key = ?", ([row[key]] for row in step.removed.to_pylist()))
        added = ((row[key], step.info.shard, json.dumps(row, default=str)) for row in step.added.to_pylist())
        database.executemany("INSERT OR REPLACE INTO copy VALUES (?, ?, ?)", added)


async def main() -> None:
    parser = argparse.ArgumentParser(description="Copies a share of a table into SQLite.")
    parser.add_argument("--server", default="127.0.0.1:7470")
    parser.add_argument("--table", default="demo.flights")
    parser.add_argument("--key", default="flight")
    parser.add_argument("--database", default="copy.sqlite")
    arguments = parser.parse_args()

    database = sqlite3.connect(arguments.database, timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS copy (key PRIMARY KEY, shard, row)")
    async with feedd.AsyncClient(arguments.server, wait_for_server=True) as client:
        stream = client.subscribe(arguments.table, subscription="copy", shards=8, key=[arguments.key])
        async for step in stream.steps():
            apply(database, step, arguments.key)
            try:
                await stream.acknowledge(step.mark)
            except feedd.Error as error:
                if error.reason != "CONFLICT":  # the shard has passed to another worker, which gets the step again
                    raise
            print(json.dumps({"shard": step.info.shard, "snapshot_id": str(step.info.snapshot_id)}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
