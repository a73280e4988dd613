"""feedd.changes, which runs the binary."""

import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import feedd

CASES = Path(os.environ["TEST_CASES"])
FLIGHTS = CASES / "core" / "flights"


@pytest.fixture(autouse=True)
def binary(tmp_path, monkeypatch):
    path = tmp_path / "bin" / "feedd"
    path.parent.mkdir()
    path.symlink_to(os.environ["TEST_FEEDD"])
    monkeypatch.setenv("PATH", f"{path.parent}{os.pathsep}{os.environ['PATH']}")
    return path


def wrap(binary, script):
    binary.unlink()
    binary.write_text(f"#!/bin/sh\n{script}\n")
    binary.chmod(0o755)


def test_engines_take_the_stream(monkeypatch):
    monkeypatch.setenv("FEEDD_OPS", "delete")
    with gzip.open(CASES / "core/flink_upsert/expected.jsonl.gz") as lines:
        step = [json.loads(line) for line in lines][1]
    wanted = sorted(row["label"] or "" for row in step["inserted"])

    def changes():
        return feedd.changes(CASES / "core/flink_upsert", start=int(step["from"]), end=step["to"])

    by_duckdb = duckdb.from_arrow(changes()).select("after.label").fetchall()
    assert sorted(label or "" for (label,) in by_duckdb) == wanted
    assert sorted(polars.DataFrame(changes())["after"].struct["label"].fill_null("")) == wanted
    assert sorted(row["label"] or "" for row in pandas.DataFrame.from_arrow(changes())["after"]) == wanted


@pytest.mark.parametrize("case", ["core/schema_evolution_cow", "core/types", "core/empty", "formats/defaults_v3", "formats/variant"])
def test_a_history_adds_up_in_the_last_schema(case):
    def rows(**options):
        held = Counter()
        for change in feedd.changes(CASES / case, **options).read_all().to_pylist():
            held[repr(change["after"])] += 1
            held[repr(change["before"])] -= 1
        return {row: count for row, count in held.items() if count and row != "None"}

    assert rows() == rows(start="current")


def test_catalog_settings_stay_off_the_command_line(tmp_path, binary):
    properties = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}", "s3.secret-access-key": "hush${UNSET}"}
    catalog = SqlCatalog("lake", **properties)
    catalog.create_namespace("db")
    rows = pa.table({"id": [1, 2], "a, b": ["x", "y"]})
    catalog.create_table("db.t", rows.schema).append(rows)
    wrap(binary, f'echo "$@" >>{tmp_path}/arguments; exec "$TEST_FEEDD" "$@"')

    changes = feedd.changes("db.t", catalog=catalog, columns=["a, b"], filter="id > 1")
    assert changes.read_all()["after"].to_pylist() == [{"a, b": "y"}]
    assert feedd.changes("db.t", properties={**properties, "catalog-name": "lake"}).read_all().num_rows == 2
    assert "hush" not in (tmp_path / "arguments").read_text()


def test_a_time_is_a_position():
    assert feedd.changes(FLIGHTS, end=datetime.now(timezone.utc)).read_all() == feedd.changes(FLIGHTS).read_all()


@pytest.mark.parametrize("form", [lambda i: (i, 13), "{}/13".format])
def test_parts_add_up(form):
    whole = feedd.changes(FLIGHTS).read_all().to_pylist()
    parts = [feedd.changes(FLIGHTS, end=whole[-1]["snapshot_id"], part=form(i)).read_all().to_pylist() for i in range(13)]
    assert Counter(repr(change) for part in parts for change in part) == Counter(map(repr, whole))


def test_bad_input_is_an_error(tmp_path, monkeypatch):
    with pytest.raises(feedd.Error, match="12345"):
        feedd.changes(FLIGHTS, start=12345).read_all()
    with pytest.raises(feedd.Error, match="has no zone"):
        feedd.changes(FLIGHTS, start=datetime(2026, 3, 4))
    with pytest.raises(feedd.Error, match="--help"):
        feedd.changes("--help")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(feedd.Error, match="binary is missing"):
        feedd.changes(FLIGHTS)


@pytest.mark.parametrize("kept", ["cat", "head -c -20", "head -c 0"])
def test_a_killed_binary_gives_no_short_result(binary, kept):
    wrap(binary, f'case "$*" in *latest*) exec "$TEST_FEEDD" "$@";; esac; "$TEST_FEEDD" "$@" | {kept}; kill -9 $$')
    for engine in (pa.table, polars.DataFrame, lambda changes: duckdb.from_arrow(changes).fetchall()):
        with pytest.raises(BaseException, match="before its output was whole"):
            engine(feedd.changes(FLIGHTS))


def test_the_platform_wheel_carries_the_binary(tmp_path, binary):
    wrap(binary, f'exec {os.environ["TEST_FEEDD"]} "$@"')  # quicker to compress
    script = Path(__file__).parent.parent / "wheel.sh"
    subprocess.run([script, tmp_path, binary], check=True, env={**os.environ, "PYTHON": sys.executable})
    [wheel] = tmp_path.glob("feedd-*.whl")
    assert "-any" not in wheel.name
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", wheel], check=True)
    program = "import feedd, sys; print(feedd.changes(sys.argv[1]).read_all().num_rows)"
    printed = subprocess.check_output([sys.executable, "-c", program, FLIGHTS], env={"PYTHONPATH": str(tmp_path / "site"), "PATH": ""})
    assert int(printed) == feedd.changes(FLIGHTS).read_all().num_rows > 0


def test_nested_settings_get_dotted_names():
    config = feedd._binary.catalog_config(None, {"auth": {"type": "google", "google": {"scopes": ["a", "b"]}}})
    assert json.loads(config)["properties"] == {"auth.type": "google", "auth.google.scopes": "a,b"}


def test_a_column_that_comes_after_the_call_is_not_left_out(tmp_path):
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/lake.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", pa.schema([("id", pa.int64())]))
    table.append(pa.table({"id": [1]}))
    stream = feedd.changes("db.t", catalog=catalog)
    table.update_schema().union_by_name(pa.schema([("id", pa.int64()), ("more", pa.int64())])).commit()
    table.append(pa.table({"id": [2], "more": [3]}))
    with pytest.raises(feedd.Error, match="has changed since the call"):
        stream.read_all()


def test_a_column_that_is_widened_after_the_call_is_not_rounded(tmp_path):
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/lake.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", pa.schema([("share", pa.float32())]))
    stream = feedd.changes("db.t", catalog=catalog)
    table.update_schema().union_by_name(pa.schema([("share", pa.float64())])).commit()
    table.append(pa.table({"share": [0.1]}))
    with pytest.raises(feedd.Error, match="column 'share' was double"):
        stream.read_next_batch()
