"""The options of the source."""

from collections.abc import Mapping

from feedd._binary import Command
from feedd._errors import Error

MAX_PARTS = 1 << 16
_FLAGS = ("branch", "key", "columns", "filter", "relocate", "memory")
_OWN = ("path", "start", "end", "net", "updates", "parts", "threads", "unpaired", "maxStepsPerTrigger", "maxRowsPerTrigger")


class Options:
    """Refuses a name that it does not know, since a misspelled one would change the result unseen."""

    def __init__(self, given: Mapping[str, str], config: str, cores: int) -> None:
        self.cores = cores
        self._given = {name.lower(): value for name, value in given.items()}
        if unknown := self._given.keys() - {name.lower() for name in _FLAGS + _OWN}:
            known = ", ".join(sorted(_FLAGS + _OWN[1:]))
            raise invalid(f"there is no option {min(unknown)!r}: choose from {known}, and give catalog settings to feedd.spark.register")
        if not self._given.get("path"):
            raise invalid('the table is missing: write load("db.table")')
        self.start, self.end = self._given.get("start"), self._given.get("end")
        self.net, self.unpaired = self._switch("net", False), self._switch("unpaired", False)
        self.updates = self._switch("updates", "key" in self._given)
        self.parts = self._count("parts")
        self.max_steps, self.max_rows = self._count("maxStepsPerTrigger"), self._count("maxRowsPerTrigger")
        if self.parts and self.parts > MAX_PARTS:
            raise invalid(f"the option parts is {self.parts}: give at most {MAX_PARTS}")
        if self.unpaired and self.updates:
            raise invalid("a shuffled read has no updates: leave out the options key and updates")
        flags = {name: self._given.get(name) for name in _FLAGS}
        # Spark gives a task one core.
        self.command = Command(self._given["path"], config, {**flags, "threads": self._count("threads") or 1})

    def _switch(self, name: str, default: bool) -> bool:
        text = self._given.get(name, str(default)).lower()
        if text not in ("true", "false"):
            raise invalid(f"the option {name} is {text!r}: give true or false")
        return text == "true"

    def _count(self, name: str) -> int | None:
        text = self._given.get(name.lower())
        if text is not None and not (text.isdecimal() and int(text) > 0):
            raise invalid(f"the option {name} is {text!r}: give a whole number above 0")
        return int(text) if text else None


def invalid(message: str) -> Error:
    return Error(message, "INVALID_ARGUMENT")
