"""What `jumar sketch gate` costs a case, start-up and all, against a bare start of Python in the same run.

python benchmarks/sketch_gate.py [--cases 10000] [--code plain|stateful|javascript]

`stateful` changes a global in every case, so each one needs a fork.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from jumar.sandbox import choose_sandbox

FEE = "    return {'fee': amount // 50}\n"
CODE = {  # the file, its entry and its content
    "plain": ("fees.py", "fees:fee", f"def fee(amount):\n{FEE}"),
    "stateful": ("fees.py", "fees:fee", f"seen = []\ndef fee(amount):\n    seen.append(amount)\n{FEE}"),
    "javascript": ("fees.mjs", "fees.mjs:fee", "export const fee = (amount) => ({ fee: ~~(amount / 50) });"),
}
STARTS = 50


def bare_start():
    began = time.perf_counter()
    for _ in range(STARTS):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
    return (time.perf_counter() - began) / STARTS


def resident_mib(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / (
            1 << 20
        )
    except psutil.Error:  # a case's process ended meanwhile
        return 0


def gate(root, cases):
    """Seconds for the whole command, and the peak memory of Jumar's process and of all of them, in MiB."""
    lines = ({"id": f"case-{n}", "input": {"amount": n}, "expected": {"fee": n // 50}} for n in range(cases))
    (root.parent / "cases.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    command = [Path(sys.executable).with_name("jumar"), "sketch", "gate", "fees", "--json"]
    own = family = 0
    with (root.parent / "result.json").open("w+") as out:
        began = time.perf_counter()
        process = psutil.Popen([*command, "--cases", "../cases.jsonl"], cwd=root, stdout=out)
        while process.poll() is None:
            own, family = max(own, process.memory_info().rss / (1 << 20)), max(family, resident_mib(process))
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        out.seek(0)
        assert json.load(out)["passed"] == cases
    return seconds, own, family


def main(cases, code):
    path, entry, source = CODE[code]
    files = {
        "sketches/fees/SKETCH.md": "- The fee is 2% of the amount, rounded down.\n",
        "sketches/fees/sketch.toml": f'projection = ["{path}"]\nentry = "{entry}"\n',
        path: source,
    }
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repository")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        print(f"Sandbox: {choose_sandbox().name}")
        for number in (cases // 10, cases):
            before, (seconds, own, family), after = bare_start(), gate(root, number), bare_start()
            each, start = seconds / number, (before + after) / 2
            print(
                f"{number:,} cases: {each * 1000:.2f} ms a case, {each / start:.3f} of a bare start "
                f"({start * 1000:.1f} ms); peak memory {own:.1f} MiB, {family:.1f} MiB with the sandboxes"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--code", choices=CODE, default="plain")
    main(**vars(parser.parse_args()))
