"""Reads what the probes in Python and Node write: one JSON array on each line.

["start", runner]
["expect", file, name]                  a test that must get a result
["part", file, name, outcome, text]     a phase or subtest of the test with that name
["test", file, name, outcome, text]     a whole test, whose name may be another's too
["broken", file, name, text]            a file, a folder (ending in "/") or a named group in a file
["problem", text]
["end"]
"""

import json
from functools import cache
from pathlib import Path

from jumar.runners.invocation import FAILED, PASSED, SKIPPED, Invocation, Paths, read_lines

_OUTCOMES = {outcome.value: outcome for outcome in (PASSED, SKIPPED, FAILED)}


def read(folder: Path, paths: Paths) -> Invocation:
    invocation = Invocation("unknown")
    ended = False

    @cache
    def place(file: str) -> str:
        return paths.prefix(file) if file.endswith("/") else file and paths.relative(file)

    def identify(file: str, name: str) -> str:
        where = place(file)
        return f"{where}::{name}" if where and name else where or name

    lines = read_lines(folder / "events")[:-1]  # the last is empty, or was cut off
    for event in json.loads(f"[{','.join(lines)}]"):  # many times quicker than line by line
        match event:
            case ["expect", str(file), str(name)]:
                invocation.record(identify(file, name), None, key=(file, name))
            case ["part" | "test" as kind, str(file), str(name), str(outcome), str(text)] if not ended:
                key = (file, name) if kind == "part" else None
                invocation.record(identify(file, name), _OUTCOMES[outcome], text, key=key)
            case ["start", str(runner)] if invocation.runner == "unknown":
                invocation.runner = runner
            case ["broken", str(file), str(name), str(text)]:
                invocation.broken[identify(file, name)] = text
            case ["problem", str(text)]:
                invocation.problem = text
            case ["end"]:
                ended = True
            case _:
                raise ValueError("a line is in no format that a probe writes")
    if not ended or any(case.outcome is None for case in invocation.cases.values()):
        invocation.mark_incomplete()
    return invocation
