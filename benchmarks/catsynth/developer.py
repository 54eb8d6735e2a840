"""A script that stands in for the Developer. It copies each approved rule into the sketch, and writes the
lines of its templates whose rule the sketch has: a line that ends in `@3` needs FR-3."""

import re
import sys
from pathlib import Path

sketch = Path("sketches/catsynth/SKETCH.md")
if approved := re.search(r"^A person has approved a new rule: (.*)", sys.stdin.read(), re.MULTILINE):
    sketch.write_text(f"{sketch.read_text()}- {approved[1]}\n")
known = {"", *re.findall(r"FR-(\d+):", sketch.read_text())}
for target in map(Path, ("recommend.py", "tags_prompt.txt")):
    template = Path(__file__).with_name(f"{target.stem}.template").read_text()
    lines = (line.partition("  @") for line in template.splitlines())
    target.write_text("".join(f"{line}\n" for line, _, rule in lines if rule in known))
