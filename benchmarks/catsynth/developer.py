"""A script that stands in for the Developer. It copies each approved rule into the sketch, and writes the
lines of its templates whose rule the sketch has: a line that ends in `@3` needs FR-3. Where it is shown
examples, it takes a rule from a clue in them."""

import re
import sys
from pathlib import Path

# What a rule presupposes, for when the cases come in another order.
RESTS_ON = {"2": "1", "4": "123", "5": "126", "6": "12", "7": "12346", "8": "3", "9": "12", "12": "1"}
RESTS_ON |= {"13": "12", "14": "126"}
CLUES = {
    "2": r'gives .*"cited_rules": \["',
    "3": r"gives .*avoid_needy",
    "4": r'gives .*"breed".*avoid_needy',
    "6": r'"discourage"',
    "7": r"gives .*avoid_high_energy",
    "8": r"(not|never) (travel|away)",
    "10": r'gives .*"escalate".*"cited_rules": \[\]',
    "12": r'gives .*"escalate".*"cited_rules": \["',
}

prompt, sketch = sys.stdin.read(), Path("sketches/catsynth/SKETCH.md")
if approved := re.search(r"^A person has approved a new rule: (.*)", prompt, re.MULTILINE):
    sketch.write_text(f"{sketch.read_text()}- {approved[1]}\n")
known = {"", *re.findall(r"FR-(\d+):", sketch.read_text())}
known |= {rule for rule, clue in CLUES.items() if re.search(rf"^- \{{.*{clue}", prompt, re.MULTILINE)}
known |= {earlier for rule in known for earlier in RESTS_ON.get(rule, "")}
for target in map(Path, ("recommend.py", "tags_prompt.txt")):
    template = Path(__file__).with_name(f"{target.stem}.template").read_text()
    lines = (line.partition("  @") for line in template.splitlines())
    target.write_text("".join(f"{line}\n" for line, _, rule in lines if rule in known))
