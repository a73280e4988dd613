"""Joins two tables from NATS, and keeps the amount of each country's orders in SQLite.

The tables are orders (id, customer, amount) and customers (id, country). A step and the position after it are stored
in one transaction, so the result is exact through restarts. A rollback is a step like any other.

pip install './clients/python[nats]'
python examples/python/join.py
"""

import argparse
import asyncio
import json
import sqlite3

import nats
from nats.aio.client import Client

import feedd.natsfeed

COLUMNS = {"orders": ["id", "customer", "amount"], "customers": ["id", "country"]}
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id PRIMARY KEY, customer, amount);
CREATE TABLE IF NOT EXISTS customers (id PRIMARY KEY, country);
CREATE TABLE IF NOT EXISTS positions (name PRIMARY KEY, position);
CREATE VIEW IF NOT EXISTS totals AS SELECT country, sum(amount) FROM orders JOIN customers ON customer = customers.id GROUP BY country;
"""


async def follow(connection: Client, database: sqlite3.Connection, namespace: str, name: str) -> None:
    saved = database.execute("SELECT position FROM positions WHERE name = ?", [name]).fetchone()
    # If the table's stream has lost its beginning, the reader asks feedd for a stream of its own.
    stream = feedd.natsfeed.subscribe(connection, f"{namespace}.{name}", after=saved[0] if saved else None)
    async for step in stream.steps():
        with database:
            if step.truncate:
                database.execute(f"DELETE FROM {name}")
            database.executemany(f"DELETE FROM {name} WHERE id = :id", step.removed.to_pylist())
            database.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(COLUMNS[name])})", step.added.to_pylist())
            database.execute("INSERT OR REPLACE INTO positions VALUES (?, ?)", [name, stream.position(step.mark)])
        print(json.dumps({"table": name, "kind": step.info.kind, "totals": dict(database.execute("SELECT * FROM totals"))}), flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the amount of each country's orders after each commit.")
    parser.add_argument("--nats", default="nats://127.0.0.1:4222")
    parser.add_argument("--namespace", default="shop")
    parser.add_argument("--database", default="join.sqlite")
    arguments = parser.parse_args()

    database = sqlite3.connect(arguments.database)
    database.executescript(SCHEMA)
    connection = await nats.connect(arguments.nats, max_reconnect_attempts=-1)
    await asyncio.gather(*(follow(connection, database, arguments.namespace, name) for name in COLUMNS))


if __name__ == "__main__":
    asyncio.run(main())
