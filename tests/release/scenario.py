"""What a release is made to do when it is frozen: the runs to store, and the commands to replay on them."""

import json
import shlex

from release.driver import MODEL_URL
from support.quick import CHECK, CONFIG
from support.studies import task

# The freezer sets HANG to kill a run in the middle of a call, and CRASH to make its agent seem uninstalled.
HANG = '[ -z "$HANG" ] || sleep 600'
CRASH = '[ -z "$CRASH" ] || { echo not found >&2; exit 127; }'
FIX = "echo right > src/a"

DOMAIN = '''"""Add two numbers. The answer is the sum, as digits alone."""

FIELDS = ["question"]
GOLD = ["total"]


def check(task, answer):
    return {"positive": answer != "0"}


def grade(task, answer):
    return answer == str(task.total)
'''
HARNESS = "def solve(task, tools):\n    return tools.llm(task.question)\n"
EVOLVER = f"""if [ $JUMAR_ROLE = judge ]; then
  {HANG}
  best=$(basename "$(grep -l careful candidates/*.py | tail -n 1)" .py)
  echo '{{"action": "choose", "candidate": "'$best'", "reason": "It is careful."}}' > "$JUMAR_ACTION_FILE"
else
  printf 'def solve(task, tools):\\n    return tools.llm(task.question + " Be careful.")\\n' > harness.py
fi"""
STUDENT = f"""{CRASH}; [ $JUMAR_REVISION = 1 ] && value='x + x' || {{ {HANG}; value=-1; }}
printf 'def double(x):\\n    return %s\\n' "$value" > solution.py"""
CASES = [
    {"id": "plain", "input": {"amount": 100, "member": False}, "expected": {"fee": 2}},
    {
        "id": "member-1",
        "input": {"amount": 100, "member": True},
        "expected": {"fee": 0},
        "rule": "Members pay 0.",
    },
]
SKETCHES = ("fees", "tolls", "fares")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


FILES = {
    "jumar.toml": CONFIG,
    "check.sh": HANG + CHECK,
    "package.json": '{"scripts": {"test": "sh check.sh"}}\n',
    "tests/a": "right\n",
    "tests/b": "right\n",
    "src/a": "wrong\n",
    "src/b": "right\n",
    "sums.py": DOMAIN,
    "harness.py": HARNESS,
    "sums.jsonl": lines(*({"question": f"What is {n} plus 7?", "total": n + 7} for n in (1, 2))),
    "repairs.jsonl": lines(task()),
    "cases.jsonl": lines(*CASES),
    "withheld.jsonl": lines({"id": "late", "input": {"amount": 50, "member": True}, "expected": {"fee": 0}}),
}


def sketch_files(name):
    return {
        f"sketches/{name}/SKETCH.md": "# Fees\n\n## Rules\n\n- The fee is 2% of the amount.\n",
        f"sketches/{name}/sketch.toml": f'projection = ["{name}.py"]\nentry = "{name}:fee"\n',
        f"{name}.py": 'def fee(amount, member):\n    return {"fee": amount * 0.02}\n',
    }


def developer(name, fee="0 if member else amount * 0.02", *, adds_rule=True):
    code = shlex.quote(f'def fee(amount, member):\n    return {{"fee": {fee}}}')
    text = f"sketches/{name}/SKETCH.md"
    rule = f"; grep -q Members {text} || echo '- Members pay nothing.' >> {text}" if adds_rule else ""
    return "--agent-command", f"{HANG}; echo {code} > {name}.py{rule}"


def repair(line, *flags):
    return "run", "Make a right", "--agent-command", line, *flags


def solving(solver):
    """Each run has a solver of its own, so that it shares no cached reply with another."""
    model = "--solver", solver, "--solver-url", MODEL_URL
    return "--domain", "sums.py", "--tasks", "sums.jsonl", *model, "--workers", "1", "--unconfined"


def evolve(solver, *flags):
    size = "--batch-size", "2", "--branches", "1", "--rounds", "1", "--harness", "harness.py"
    return "evolve", "run", *solving(solver), *size, "--agent-command", EVOLVER, *flags


def score(solver, *flags):
    return "evolve", "score", *solving(solver), "--harness", "harness.py", *flags


def study(*flags):
    return "study", "revisions", "--tasks", "repairs.jsonl", "--jobs", "1", "--agent-command", STUDENT, *flags


def make_runs(freezer, repo):
    """Leave a run of each method in each state that it can reach."""
    end, kill = freezer.end, freezer.kill
    repo.commit(FILES)
    end(
        "run-admitted",
        0,
        *repair(f"[ $JUMAR_REVISION = 1 ] && {FIX} || echo no > src/b", "--min-revisions", 2),
    )
    end("run-rejected", 1, *repair("echo other > src/a", "--max-revisions", 1))
    end("run-waiting", 3, *repair(f"{FIX}; echo new | tee tests/b > src/b; sed -i s/sh/bash/ package.json"))
    end("run-abstained", 4, *repair(f"{CRASH}; {FIX}", "--max-revisions", 2), CRASH="1")
    second = f"[ $JUMAR_REVISION = 1 ] && echo closer > src/a || {{ {HANG}; {FIX}; }}"
    kill("run-interrupted", *repair(second, "--check", "HANG= sh check.sh"))

    end("verify-rejected", 1, "verify")
    freezer.hook("start")
    repo.write({"src/a": "right\n"})
    freezer.hook("stop")
    end("verify-admitted", 0, "verify")
    repo.write({"src/c": "more\n"})
    kill("verify-interrupted", "verify")
    repo.write({"src/c": None, "tests/b": "changed\n", "src/b": "changed\n"})
    end("verify-waiting", 3, "verify")
    repo.git("checkout", ".")

    repo.commit({path: text for name in SKETCHES for path, text in sketch_files(name).items()})
    advance = {
        name: ("sketch", "advance", name, "--cases", "cases.jsonl", *developer(name)) for name in SKETCHES
    }
    rule = "counterexample", "--text", "Members pay nothing."
    for choice in (rule, ["approve"], ["pass"]):
        freezer.decide(end("sketch-admitted", 3, *advance["fees"]), *choice)
    end("sketch-admitted", 0, *advance["fees"])
    repo.commit()
    end("sketch-waiting", 3, *advance["tolls"])
    freezer.decide(end("sketch-interrupted", 3, *advance["fares"]), *rule)
    kill("sketch-interrupted", *advance["fares"])
    regenerate = "sketch", "regenerate", "fees"
    end("regenerate-admitted", 0, *regenerate, *developer("fees", "amount * 0.02 * (not member)"))
    end("regenerate-rejected", 1, *regenerate, *developer("fees", "amount / 50"))
    kill("regenerate-interrupted", *regenerate, *developer("fees"))

    end("evolve-admitted", 0, *evolve("first"))
    end("evolve-abstained", 4, *evolve("second", "--max-calls", 3))
    kill("evolve-interrupted", *evolve("third"))
    end("score-admitted", 0, *score("fourth"))
    end("score-abstained", 4, *score("fifth", "--max-calls", 1))
    kill("score-interrupted", *score("hanging"))

    end("study-admitted", 0, *study("--revisions", 2))
    end("study-abstained", 4, *study("--revisions", 1), CRASH="1")
    kill("study-interrupted", *study("--revisions", 2))


def sessions(runs, decisions):
    """Return lists of commands, by name. Each list is run on a fresh copy of the stored runs."""
    approve = [("decide", "DECISION", "approve"), ("resume", "RUN")]
    review = [("decide", "DECISION", "pass"), ("resume", "RUN")]
    repaired = developer("tolls", adds_rule=False)
    more_calls = [("evolve", "resume", "RUN", "--max-calls", "50")]
    of_runs = {
        "run-admitted": [
            ("diff", "RUN"),
            ("apply", "RUN"),
            ("apply", "RUN", "--branch", "fix"),
            ("log", "RUN"),
        ],
        "run-rejected": [("apply", "RUN")],
        "run-waiting": [*approve, ("inbox", decisions["run-waiting"]), ("apply", "RUN", "--commit")],
        "run-abstained": [("resume", "RUN")],
        "run-interrupted": [("resume", "RUN", "--apply")],
        "verify-waiting": approve,
        "verify-interrupted": [("resume", "RUN")],
        "sketch-waiting": [("decide", "DECISION", "defect"), ("resume", "RUN", *repaired), *review],
        "sketch-interrupted": [("resume", "RUN"), *approve, *review],
        "regenerate-admitted": [("diff", "RUN")],
        "regenerate-interrupted": [("resume", "RUN")],
        "evolve-admitted": [("evolve", verb, "RUN") for verb in ("show", "control", "rollback")],
        "evolve-abstained": more_calls,
        "evolve-interrupted": [("resume", "RUN")],
        "score-abstained": more_calls,
        "score-interrupted": [("resume", "RUN")],
        "study-admitted": [
            ("study", "report", "RUN"),
            ("study", "evidence", "--from", "RUN", "--states", "right", "--agent-command", STUDENT),
            ("study", "verifiers", "--from", "RUN", "--judge", "judge", "--base-url", MODEL_URL),
        ],
        "study-abstained": [("resume", "RUN")],
        "study-interrupted": [("resume", "RUN")],
    }
    found = {}
    for name, commands in of_runs.items():
        found[name] = [[runs[name] if word == "RUN" else word for word in each] for each in commands]
        found[name][0] = [decisions[name] if word == "DECISION" else word for word in found[name][0]]
    case = "--input", '{"amount": 5, "member": true}', "--expected", '{"fee": 1}'
    compared = "--cases", "cases.jsonl", "--withheld", "withheld.jsonl"
    return found | {
        "history": [["status"], ["inbox"], ["stats"], ["ledger", "verify"], ["gc"]],
        "setup": [
            ["init", "--force", "--check", "true"],
            ["hook", "install", "claude"],
            ["hook", "uninstall", "claude"],
            ["restore"],
            ["restore", "latest"],
            ["doctor"],
        ],
        "new-runs": [repair(FIX), ["verify"], evolve("first", "--dry-run"), evolve("first"), score("fourth")],
        "sketch-upkeep": [
            *(["sketch", verb, "fees"] for verb in ("gate", "why", "curate", "audit", "export")),
            ["sketch", "holes", "fees", "--projections", "1", "--inputs", "5", *developer("fees")],
            ["sketch", "regenerate", "fees", *developer("fees")],
            ["sketch", "add", "fees", *case],
            ["sketch", "retire", "fees", "member-1", "--text", "Members pay again."],
            ["sketch", "init", "taxes"],
        ],
        "study-sketch": [["study", "sketch", "tolls", *compared, *developer("tolls")]],
    }


MCP_CALLS = {
    "verify": {},
    "checkpoint": {},
    "list_sketches": {},
    "read_sketch": {"name": "fees"},
    "propose_case": {"name": "fees", "input": {"amount": 5, "member": True}, "expected": {"fee": 1}},
}
# Beside what `jumar` exports: the names that the docs give, and the types that their users must build.
DOCUMENTED = {
    "jumar.sketch": "Answer Case Roles advance audit curate generations holes links propose regenerate "
    "run_gate try_case why",
    "jumar.evolve.domains": "Domain Finding Gold Grade Observation Proxy Source Task",
}
