"""Runs `feedd changes`. Output counts as whole only once the process has ended with status 0."""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from feedd._errors import Error

Flags = Mapping[str, object]
# A line of a dry run.
Step = dict[str, Any]
# What the binary would replace in a config file. One more dollar sign keeps it as text.
_VARIABLE = re.compile(r"\$\{[A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?\}")


def find() -> str:
    """Returns the binary of a platform wheel, or else the one on the PATH."""
    found = shutil.which("feedd", path=Path(__file__).parent / "bin") or shutil.which("feedd")
    if not found:
        advice = "install feedd's platform wheel there, or put the binary on the PATH"
        raise Error(f"the feedd binary is missing on {socket.gethostname()}: {advice}", "NOT_FOUND")
    return found


def catalog_config(catalog: Any, properties: Mapping[str, object] | None) -> str:
    """Returns the config file for a catalog's name, its URI or a PyIceberg catalog, and for properties on top."""
    given = _flat(getattr(catalog, "properties", {})) | _flat(properties or {})
    texts = {name: _text(value) for name, value in given.items() if value is not None}
    config: dict[str, object] = {"properties": texts}
    if isinstance(catalog, str | os.PathLike):
        config["catalog"] = os.fspath(catalog)
    elif catalog is not None or {"uri", "type"} & texts.keys():
        name = getattr(catalog, "name", "default")
        config |= {"catalog": name, "catalogs": {name: texts}}
    return _VARIABLE.sub(r"$\g<0>", json.dumps(config, ensure_ascii=False))


def _flat(settings: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """PyIceberg nests some settings, such as `auth`, which the binary knows by dotted names."""
    flat: dict[str, object] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = ",".join(map(str, value)) if isinstance(value, list) else value
    return flat


def name_list(names: Iterable[str] | str | None) -> str | None:
    """Joins column names as a flag takes them."""
    if names is None or isinstance(names, str):
        return names
    line = io.StringIO()
    csv.writer(line, lineterminator="", quoting=csv.QUOTE_ALL).writerow(names)
    return line.getvalue()


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Command:
    """A table, with the flags that all its runs share. The config holds secrets, so it goes to standard input."""

    table: str
    config: str = field(repr=False)
    flags: Flags

    def batches(self, flags: Flags) -> Iterator[pa.RecordBatch]:
        """Yields the changes. Each schema is an IPC stream of its own."""
        with self._run({**flags, "format": "arrow"}) as output:
            while output.peek(1):
                yield from pa.ipc.open_stream(output)

    def schema(self, position: object = None) -> pa.Schema:
        """Returns the schema of the changes at a position, or at the head."""
        with self._run({"from": "latest" if position is None else position, "to": position, "format": "arrow"}) as output:
            schema = pa.ipc.open_stream(output).schema
            while output.read(1 << 20):
                pass
            return schema

    def steps(self, flags: Flags) -> Generator[Step, None, None]:
        """Yields the steps of a range, from manifests alone. Closing it early saves planning the rest."""
        with contextlib.closing(self.dry_run(flags)) as lines:
            yield from (line for line in lines if line["step"] != "total")

    def dry_run(self, flags: Flags) -> Generator[Step, None, None]:
        """Yields the steps of a range, and last their total."""
        with self._run({**flags, "dry-run": True, "format": "jsonl"}) as output:
            # A failure may cut a line short, and is raised once the output has ended.
            yield from (json.loads(line) for line in output if line.endswith(b"\n"))

    @contextlib.contextmanager
    def _run(self, flags: Flags) -> Generator[io.BufferedReader, None, None]:
        arguments = []
        for name, value in {**self.flags, **flags}.items():
            values = value if isinstance(value, list) else [value]
            arguments += [f"--{name}={_text(one)}" for one in values if one is not None and one is not False]
        # A server's variables, such as FEEDD_OPS, would change the result unseen.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("FEEDD_")}
        command = [find(), "changes", "--config=/dev/stdin", *arguments, "--", self.table]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
        ):
            assert process.stdin and process.stdout
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(self.config.encode())
            output, damage = cast(io.BufferedReader, process.stdout), None
            try:
                yield output
            except (pa.ArrowException, OSError) as cut:
                damage = cut
                output.close()
            except BaseException:
                process.terminate()
                raise
            if process.wait() != 0 or damage:
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip()
                last = said.rpartition("\n")[2]
                if process.returncode > 0 and last.startswith("feedd: "):
                    raise Error(last.removeprefix("feedd: "), "FAILED") from None
                raise Error(f"feedd ended with status {process.returncode} before its output was whole. {said[:500]}", "FAILED") from damage
