"""The round trip: a model describes an answer without the question, then compares the two."""

import re

from jumar.errors import Abstention
from jumar.evolve.domains import Proxy, ProxyStatus, Task
from jumar.guest.llm import explain_refusal
from jumar.models.protocol import Model, Query
from jumar.models.replies import without_thoughts
from jumar.templates import render
from jumar.text import excerpt

NAME = "round-trip"
_VERDICT = re.compile(r"^\W*(?:verdict\W*)?(same|different)\W*$", re.IGNORECASE | re.MULTILINE)


def round_trip(model: Model, task: Task, answer: str, kind: str, context: str = "") -> Proxy:
    """Return whether the model finds that the answer, as it describes it, is what the task asked for."""

    def ask(template: str, **texts: str) -> str:
        # A limit in characters, so each text takes about a quarter of the context.
        values = {name: excerpt(text, model.context_tokens) for name, text in texts.items()}
        prompt = render(f"evolve/domains/texts/{template}", kind=kind, **values)
        return without_thoughts(model.complete(Query(prompt)).text).strip()

    try:
        if not (description := ask("describe.md", answer=answer, context=context)):
            return Proxy(NAME, ProxyStatus.UNCHECKED, "The model gave no description.")
        reply = ask("compare.md", statement=task.statement, description=description)
    except Abstention as fault:
        return Proxy(NAME, ProxyStatus.UNCHECKED, f"No verdict: {explain_refusal(model, fault)}.")
    verdicts = {word.lower() for word in _VERDICT.findall(reply)}
    detail = f"Described as: {excerpt(description, 600)}\nCompared: {excerpt(reply, 600)}"
    return Proxy(NAME, ProxyStatus.of(verdicts == {"same"} if len(verdicts) == 1 else None), detail)
