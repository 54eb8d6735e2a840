"""The one runner for agents that are programs: the known CLIs, a user's own, and `--agent-command`."""

from dataclasses import dataclass

from jumar.agents.answers import Exchange, parse_action
from jumar.agents.invocation import changed_since, prepare, without_droppings
from jumar.agents.protocol import Reply, Request
from jumar.agents.reading import Hopeless, Reader
from jumar.config import AgentDefinition, shell_line
from jumar.errors import Abstention
from jumar.models.complaints import abstention
from jumar.sandbox.protocol import Completed
from jumar.workspace.stage import Stage

_CANNOT_START = (126, 127)
_MENDED_BY_NO_RETRY = ("login-failed", "quota-spent", "rate-limited")


@dataclass(frozen=True)
class CommandAgent:
    name: str
    definition: AgentDefinition
    timeout: float
    named: bool = True  # a bare command gets the prompt and its arguments exactly as they are

    def call(self, request: Request, stage: Stage) -> Reply:
        definition, exchange = self.definition, Exchange(stage.scratch)
        prompt = request.prompt
        if self.named:
            prompt = exchange.explain(request, "reply" if definition.output.answer else "file")
        launch = prepare(definition, request, stage, prompt, fill=self.named)
        began = exchange.prompt_file.stat().st_ctime_ns
        given_otherwise = self.named and "{prompt" in shell_line(definition.run or "")
        stdin = b"" if given_otherwise else exchange.prompt_file.read_bytes()
        reader = Reader(definition.output, lambda line: request.progress(stage.tidy(line)))
        try:
            with without_droppings(definition.droppings, stage.files):
                done = stage.sandbox.run(launch, timeout=self.timeout, stdin=stdin, watch=reader.watch)
        except Hopeless:
            raise self._abstention(reader.complaints, stage) from None
        if report := exchange.report():
            reader.read(report)
        missed = done.exit_code in _CANNOT_START and not done.timed_out and not reader.worked
        # A shell line can do its work, and then miss a program in its last step.
        if missed and (self.named or not (exchange.answer() or changed_since(stage.files, began))):
            problem = f"The agent command cannot run: {_last_words(done, stage) or self.name}"
            raise Abstention("missing-program", f"{problem}. {definition.how_to_install}".strip())
        reply = self._reply(done, reader, stage)
        patched = reply.action is None or reply.action.action == "patch"
        if reader.denied and patched and not changed_since(stage.files, began):
            problem = (
                f"{self.name} changed nothing, because it was denied: {stage.tidy(reader.denied)[:300]}."
            )
            raise Abstention("write-denied", f"{problem} Allow that in its own settings, then resume.")
        return reply

    def _reply(self, done: Completed, reader: Reader, stage: Stage) -> Reply:
        output = stage.tidy(done.output)
        answer = None if done.timed_out else Exchange(stage.scratch).answer() or parse_action(reader.answer)
        if answer is not None:
            return Reply(answer, reader.usage, output)
        failure = ""
        if reader.complaints:
            fault = self._abstention(reader.complaints, stage)
            if fault.reason.code in _MENDED_BY_NO_RETRY or not reader.worked:
                raise fault
            failure = f"The agent broke off: {stage.tidy(reader.complaints[-1])[:300]}"
        elif done.exit_code != 0 and not done.timed_out:
            if self.definition.output.progress and not reader.worked:
                raise self._abstention([f"it exited with {done.exit_code}: {output.strip()[-300:]}"], stage)
            failure = f"The agent exited with {done.exit_code}. {_last_words(done, stage)}"
        if done.timed_out:
            failure = f"The agent was stopped at its limit of {self.timeout:g} s."
        return Reply(None, reader.usage, output, failure)

    def _abstention(self, complaints: list[str], stage: Stage) -> Abstention:
        return abstention(self.name, list(map(stage.tidy, complaints)), login_advice(self.definition))


def _last_words(done: Completed, stage: Stage) -> str:
    return stage.tidy(done.output).strip().rpartition("\n")[2][:300]


def login_advice(definition: AgentDefinition) -> str:
    return f"{definition.how_to_log_in} A key in any other variable must be listed in `pass_env`.".strip()
