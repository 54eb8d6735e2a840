"""The program: it knows nothing of Jumar, and takes its model as a function."""

import json
from pathlib import Path

from jinja2 import Template
from queues import QUEUES

PROMPT = Template(Path(__file__).with_name("prompts").joinpath("route.txt").read_text())
SCHEMA = {"type": "object", "properties": {"queue": {"enum": QUEUES}}, "required": ["queue"]}


def route(body, plan, llm):
    messages = [
        {"role": "system", "content": PROMPT.render(queues=QUEUES, plan=plan)},
        {"role": "user", "content": body},
    ]
    return json.loads(llm(messages, max_tokens=30, schema=SCHEMA))
