"""Times a run of four attempts whose agents mostly wait, against a run of one.

python benchmarks/attempts_waiting.py --seconds 10

The check takes milliseconds, and each attempt ends on a tree of its own. Each kind of run is made once
beforehand with an agent that does not wait, so that its slots exist.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JUMAR = str(Path(sys.executable).with_name("jumar"))


def timed(root: Path, wait: float, *flags: str) -> float:
    agent = f'sleep {wait}; echo "right $JUMAR_ATTEMPT" > src/answer'
    command = [
        JUMAR,
        "run",
        "Answer",
        "--check",
        "grep -qr right src",
        "--agent-command",
        agent,
        *flags,
    ]
    began = time.monotonic()
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=10, help="how long each agent waits")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    kinds = [(), ("--attempts", "4")]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"  # so that the slots go with the folder
        (root := Path(folder, "project")).mkdir()
        (root / "src").mkdir()
        (root / "src/answer").write_text("wrong\n")
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        for flags in kinds:
            timed(root, 0, *flags)
        times = [[timed(root, options.seconds, *flags) for flags in kinds] for _ in range(options.repeats)]
    one, four = map(statistics.median, zip(*times, strict=True))
    print(f"One attempt: {one:.1f} s. Four: {four:.1f} s. Ratio: {four / one:.2f}")


if __name__ == "__main__":
    main()
