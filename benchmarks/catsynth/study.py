"""`jumar study sketch` on the CatSynth cases, with a scripted Developer and a scripted model.

python benchmarks/catsynth/study.py DATA [OPTION]...      such as --seeds 5 or --json

The scripts were written with the cases in view. This shows that the four arms run, and nothing about models.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import HERE, ModelServer, tagger


def study(data, folder, options):
    root = shutil.copytree(HERE / "project", folder / "project")
    scripts = shutil.copytree(HERE, folder / "scripts")
    lines = [(data / name).read_text().splitlines() for name in ("initial.jsonl", "candidates.jsonl")]
    cases = [case | {"rule": case.get("sketch_rule", "")} for each in lines for case in map(json.loads, each)]
    (root / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    developer = shlex.join([sys.executable, "-S", str(scripts / "developer.py")])
    command = [Path(sys.executable).with_name("jumar"), "study", "sketch", "catsynth"]
    command += ["--cases", "cases.jsonl", "--withheld", data / "withheld.jsonl", "--agent-command", developer]
    with ModelServer(tagger) as server:
        runtime = server.settings()
        (root / "jumar.toml").write_text(
            f'[runtime]\nmodel = "{runtime.model}"\nbase_url = "{runtime.base_url}"\n'
        )
        return subprocess.run([*command, *options], cwd=root).returncode


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(study(Path(sys.argv[1]).resolve(), Path(scratch), sys.argv[2:]))
