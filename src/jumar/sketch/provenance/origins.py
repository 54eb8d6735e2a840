"""Says in words how a generation came about."""

from typing import Any

from jumar.runs.blocks import Line
from jumar.text import some

_ORIGINS = {
    "adopted": "the files as they were",
    "outside": "edited outside Jumar",
    "drafted": "the sketch is drafted from the code",
    "generated": "written from the sketch",
    "defect": "repairs the defect {case}",
    "counterexample": "learns from {case}",
    "regenerated": "regenerated",
    "curated": "the regression set is curated",
    "retired": "retires {case}",
    "relinked": "relinks the clauses of {case}",
    "dismissed": "dismisses {case}",
    "withdrawn": "withdraws the ruling on {case}",
    "guarded": "keeps the cases that pass",
    "recorded": "new recorded replies",
}


def origin_of(generation: dict[str, Any]) -> str:
    return _ORIGINS[generation["origin"]].format(case=generation["case"])


def generation_line(generation: dict[str, Any]) -> Line:
    files = f": {some(generation['changed'])}" if generation["origin"] == "outside" else ""
    return Line.of("generation", f"{generation['number']}, {origin_of(generation)}{files}", "good")
