"""Runs a Node test runner under a plan, on instrumented files, and reads what the recorder wrote."""

import json
import textwrap

from jumar.findings.instrumenting import instrument
from jumar.findings.recording import RecorderPlan, Recording, WatchedFile
from jumar.findings.source import Source, lines_of
from support.runners import run_check, write


def watching_all(source):
    lines = [lines_of(statement).start for statement in source.statements(source.root)]
    return WatchedFile(functions=[function.name for function in source.functions], lines=lines)


def record(folder, product, tests, command, /, **plan):
    """Return the check's result and the recording, with every function of `product` watched."""
    write(folder / "slot", tests)
    files = {}
    for path, text in product.items():
        source = Source.of(path, textwrap.dedent(text).lstrip("\n").encode())
        files[path] = watching_all(source)
        (folder / "slot" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "slot" / path).write_bytes(instrument(source, files[path]))
    (records := folder / "records").mkdir()
    located = RecorderPlan(root=str(folder / "slot"), records=str(records), files=files, **plan)
    (folder / "plan.json").write_text(json.dumps(located.model_dump()))
    result = run_check(folder, {}, command, env={"JUMAR_PLAN": str(folder / "plan.json")})
    return result, Recording.read(records, json.loads)
