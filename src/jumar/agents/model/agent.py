"""Make one agent call to a model: show it files, let it ask for more, and apply its answer."""

import itertools
from contextlib import suppress

from jumar.agents.model.answer import Edits, Read, read_answer, whole_part
from jumar.agents.model.edits import Draft
from jumar.agents.model.files import BadEdit, Files, tracked_paths
from jumar.agents.model.relevance import Relevance
from jumar.agents.model.view import FileView
from jumar.agents.protocol import Action, Keep, Patch, Reply, Request, Unparsed
from jumar.errors import Abstention
from jumar.models.protocol import Completion, Model, Query
from jumar.templates import render
from jumar.text import clip, some
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

SMALL_CONTEXT = 8192  # tokens; such a model gets shorter instructions, and a limit on its reply
CHARACTERS_PER_TOKEN = 3
MAX_REPLY_TOKENS = 32_000
MAX_READS = 5
MAX_READ_TARGETS = 20
MAX_SHRINKS = 3
FIRST_TEMPERATURE, LATER_TEMPERATURE = 0.2, 0.7  # a later revision may have the same prompt as the last

_JUDGEMENT = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "action": {"enum": ["choose"]},
        "candidate": {"type": "string"},
    },
    "required": ["reason", "action", "candidate"],
}


class ModelAgent:
    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model.name

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        files = Files(environment.files, tracked_paths(environment), request.editable)
        return Conversation(self.model, request, files).run()


class Conversation:
    """The turns of one call. Each is a separate query, so a long call never outgrows the context."""

    def __init__(self, model: Model, request: Request, files: Files) -> None:
        self._model, self._request, self._files = model, request, files
        self._small = model.context_tokens <= SMALL_CONTEXT
        self._reply_tokens = min(model.context_tokens // 4, MAX_REPLY_TOKENS)
        self._budget = (model.context_tokens - self._reply_tokens) * CHARACTERS_PER_TOKEN
        self._targets: list[str] = []
        self._reads_left = MAX_READS
        self._failed_reply: tuple[str, str] | None = None  # a reply that could not be applied, and why
        self._usage = Usage()
        self._transcript: list[str] = []

    def run(self) -> Reply:
        action = None
        while action is None:
            view, reply = self._ask()
            try:
                action = self._act(view, reply)
            except BadEdit as problem:
                if self._failed_reply or reply.truncated:
                    action = Unparsed(reason=str(problem))
                else:
                    self._request.progress(f"asking again: {problem}")
                    self._failed_reply = reply.text, str(problem)
        return Reply(action, self._usage, "\n".join(self._transcript))

    def _act(self, view: FileView, reply: Completion) -> Action | None:
        """Apply the reply and return its action, or None if the model must be asked again."""
        text = whole_part(reply.text, self._files.paths) if reply.truncated else reply.text
        if text is None:
            raise BadEdit("The reply was cut off at its limit. Change less at once, or raise `reply_tokens`.")
        answer = read_answer(text, self._files.paths)
        if isinstance(answer, Read):
            if not self._reads_left:
                return Unparsed(reason="The model kept asking to read, and never answered.")
            new = [name[:300] for name in answer.targets[:MAX_READ_TARGETS] if name not in self._targets]
            self._targets = new + self._targets  # the newest are shown first
            self._reads_left = self._reads_left - 1 if new else 0
            return None
        if not isinstance(answer, Edits):
            return answer
        if self._request.role == "judge" and not self._request.editable:
            return Unparsed(reason="The reply chooses no candidate.")
        if answer.question:
            with suppress(BadEdit):  # the question stands, even if the edits do not fit
                self._files.write(Draft(self._files, view).changes(answer.edits))
            return answer.question
        changes = Draft(self._files, view).changes(answer.edits)
        self._files.write(changes)
        reason = f"{answer.reason} (The reply then reached its limit.)" if reply.truncated else answer.reason
        return Patch(reason=reason.strip()) if changes else Keep(reason="The model's code changes nothing.")

    def _ask(self) -> tuple[FileView, Completion]:
        for shrinks in itertools.count():
            view, query = self._query()
            self._request.progress(f"{self._model.name} reads {some(list(view.shown)) or 'the task'}")
            try:
                reply = self._model.complete(query)
                break
            except Abstention as fault:
                if fault.reason.code != "context-overflow" or shrinks == MAX_SHRINKS:
                    raise
                self._budget = (len(query.system) + len(query.prompt)) * 3 // 5
        self._usage += reply.usage  # a cached one too: the call that paid for it was never recorded
        if lasting := _lasting_fault(self._model.name, reply):
            self._request.charge(reply.usage)  # it is not cached, so no resumed call will count it
            raise lasting
        self._transcript += ["--- shown", *(heading for heading, _ in view.excerpts())]
        self._transcript += ["--- reply", reply.text]
        return view, reply

    def _query(self) -> tuple[FileView, Query]:
        request, judge = self._request, self._request.role == "judge"
        manner = {"small": self._small, "role": request.role, "editable": request.editable}
        system = render("agents/model/system.md", **manner)
        task = clip(request.prompt.strip(), self._budget * 3 // 5)
        failed = self._failed_reply
        mistake = failed and (clip(failed[0], self._budget // 10), failed[1])
        parts = manner | {"task": task, "mistake": mistake, "may_read": self._reads_left > 0}
        bare = render("agents/model/prompt.md", excerpts=[], others=[], missing=[], **parts)
        listing_budget = min(self._budget // 50, 8000)
        query = " ".join([request.prompt, *map("`{}`".format, self._targets)])
        relevance = Relevance(self._files, query, request.focus)
        view = FileView(self._files, relevance, self._budget - len(system) - len(bare) - listing_budget)
        missing = [target for target in self._targets if not view.show_target(target)]
        # The focus of these two roles is only a hint. The others need all of theirs.
        required = [] if request.role in ("repair", "challenger") else request.focus
        view.fill([*(request.editable or []), *required], request.focus, brief=self._small)
        shown = {"excerpts": list(view.excerpts()), "others": view.other_paths(listing_budget)}
        prompt = render("agents/model/prompt.md", missing=missing, **shown, **parts)
        unused = max(self._budget - len((system + prompt).encode(errors="replace")), 0)
        return view, Query(
            prompt,
            system,
            temperature=0 if judge else FIRST_TEMPERATURE if request.revision == 1 else LATER_TEMPERATURE,
            max_tokens=self._reply_tokens + unused // CHARACTERS_PER_TOKEN if self._small else None,
            schema=_JUDGEMENT if judge and self._small else None,
            sample=f"{request.run}/{request.revision}",
        )


def _lasting_fault(name: str, reply: Completion) -> Abstention | None:
    """Return the abstention for a reply that another revision would only repeat."""
    if reply.refusal:
        fix = "Reword the task, or choose another model."
        return Abstention("model-refused", f"{name} refused to answer ({reply.refusal}). {fix}")
    if reply.truncated and not reply.has_answer:
        fix = "Raise `reply_tokens` or the server's context size, or choose a model that thinks less."
        return Abstention(
            "reply-limit", f"{name} spent its whole reply on thinking, and gave no answer. {fix}"
        )
    return None
