"""The CatSynth cases through the whole loop, with frozen decisions, and a scripted Developer and model.

python benchmarks/catsynth/run.py DATA      DATA holds initial.jsonl, candidates.jsonl and withheld.jsonl

The scripts were written with the cases in view. This shows that the loop works, and nothing about models.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from jumar import AgentSettings, Project, sketch
from jumar.workspace.example import make_repository

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))
from support.model_server import ModelServer  # noqa: E402

WORDS = {"avoid_needy": r"travel|away|lonel", "avoid_high_energy": r"calm|low-key|low-energy|mellow"}


def tagger(call):
    """Knows only the tags that the prompt lists, and minds negation only when told to."""
    instructions, _, note = call.prompt.partition("Note:")
    negated = "negation" in instructions and re.search(r"\b(not|never) (travel|away)", note)
    found = [tag for tag, words in WORDS.items() if tag in instructions and re.search(words, note)]
    return " ".join(tag for tag in found if not (negated and tag == "avoid_needy")) or "none"


def frozen(rules):
    def decide(decision):
        if decision.raised.kind == "failure":
            return sketch.Answer("counterexample", "frozen", rules[decision.raised.details["case"]["id"]])
        return sketch.Answer({"sketch-change": "approve", "review": "pass"}[decision.raised.kind], "frozen")

    return decide


def passes(context, roles, cases=None):
    with sketch.run_gate(context.runner(roles), context.read("catsynth"), cases) as report:
        return [report.passed, report.total]


def run(data, folder):
    root = make_repository(folder / "repository", HERE / "project", {})
    scripts = shutil.copytree(HERE, folder / "scripts")
    candidates = map(json.loads, (data / "candidates.jsonl").read_text().splitlines())
    decide = frozen({case["id"]: case["sketch_rule"] for case in candidates})
    cases = [*sketch.CaseFile(data / "initial.jsonl"), *sketch.CaseFile(data / "candidates.jsonl")]
    developer = AgentSettings(command=[sys.executable, "-S", str(scripts / "developer.py")])
    with ModelServer(tagger) as server, Project.open(root) as project:
        context, roles = project.workshop, sketch.Roles(developer=developer, runtime=server.settings())
        result = sketch.advance(context, "catsynth", cases, roles, person=decide)
        return {
            "verdict": result.verdict,
            "reason": result.reason.message,
            "counterexamples": result.details["counterexamples"],
            "covered": result.details["covered"],
            "developer_calls": result.details["revisions"],
            "visible": passes(context, roles, cases),
            "withheld": passes(context, roles, sketch.CaseFile(data / "withheld.jsonl")),
            "enforced_with_no_model": passes(context, None),
            "regenerated": sketch.regenerate(context, "catsynth", roles).reason.message,
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(run(Path(sys.argv[1]), Path(scratch)), indent=2))
