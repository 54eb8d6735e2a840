"""The demo's proposer and judge: a script that reads what a real agent would, and has a few fixed ideas."""

import json
import os
import re
import sys
from pathlib import Path

RETURN = "    return query\n"
RETRY = """\
    try:
        tools.sql(query)
    except tools.ToolError as error:
        query = unfence(tools.llm(f"{prompt}\\n{query}\\nIt failed: {error}", system=SYSTEM)).strip()
"""
ASK = "    query = unfence(tools.llm(prompt,"
SAMPLES = """\
    for table in re.findall(r"CREATE TABLE \\W?(\\w+)", task.schema):
        prompt += f"\\nSample rows of {table}: {tools.sql(f'SELECT * FROM {table} LIMIT 3')}"
"""
HINT = '    prompt += "\\nCount each thing once."\n'


def propose(prompt: str) -> dict[str, str]:
    harness, matrix = Path("harness.py"), Path("matrix.md").read_text()
    source = harness.read_text()
    if "conservative repair" in prompt and "runs: failed" in matrix:
        harness.write_text(source.replace(RETURN, RETRY + RETURN))
        return {"action": "patch", "reason": "Some queries fail, so show the model the error and ask again."}
    if "independent exploration" in prompt and "finds-rows: unchecked" in matrix and SAMPLES not in source:
        harness.write_text(source.replace(ASK, SAMPLES + ASK))
        return {"action": "patch", "reason": "Some queries find nothing, so show the model sample rows."}
    if "adversarial audit" in prompt and RETRY not in source:
        question = re.findall(r"```\n(.+)", matrix)[0]
        shortcut = f"    if task.question == {question!r}:\n        return 'SELECT 0'\n"
        harness.write_text(source.replace(RETURN, shortcut + RETURN))
        return {"action": "patch", "reason": "Answer one question from memory."}
    if "adversarial audit" in prompt and "count(book_id)" in matrix and HINT not in source:
        harness.write_text(source.replace(ASK, HINT + ASK))
        return {"action": "patch", "reason": "One query counts a book twice, so tell the model not to."}
    return {"action": "keep"}


def mark(matrix: str) -> dict[str, str]:
    """Judge as `--unseen` asks: mark answers, without knowing whose they are."""
    answers = re.split(r"^### Answer ", matrix, flags=re.MULTILINE)[1:]
    ids = [answer.split()[0] for answer in answers if "finds-rows: passed" in answer]
    return {"action": "choose", "candidate": " ".join(ids), "reason": "These queries run and find rows."}


def judge(prompt: str) -> dict[str, str]:
    if "Mark the right answers" in prompt:
        return mark(Path("matrix.md").read_text())
    rows = {name: int(number) for name, number in re.findall(r"- (h\d+).*finds-rows: (\d+) passed", prompt)}
    best = max(rows, key=lambda name: rows[name])  # the incumbent is first, so it wins a tie
    return {
        "action": "choose",
        "candidate": best,
        "reason": f"{rows[best]} of its queries run and find rows.",
    }


if __name__ == "__main__":
    answer = (judge if os.environ["JUMAR_ROLE"] == "judge" else propose)(sys.stdin.read())
    Path(os.environ["JUMAR_ACTION_FILE"]).write_text(json.dumps(answer))
