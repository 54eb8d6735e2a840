"""The one runner for agents that are programs: the known CLIs, a user's own, and `--agent-command`."""

from dataclasses import dataclass

from jumar.agents.answers import CallFiles, parse_action
from jumar.agents.invocation import agent_launch, changed_since, removing_temp_files
from jumar.agents.protocol import Reply, Request
from jumar.agents.reading import FatalAgentError, OutputReader
from jumar.config import AgentDefinition, shell_line
from jumar.errors import Abstention
from jumar.models.cli_errors import abstention
from jumar.sandbox.protocol import Completed
from jumar.workspace.execution import ExecutionEnvironment

_CANNOT_START = (126, 127)
_MENDED_BY_NO_RETRY = ("login-failed", "quota-spent", "rate-limited")


@dataclass(frozen=True)
class CommandAgent:
    name: str
    definition: AgentDefinition
    timeout: float
    named: bool = True  # a bare command gets the prompt and its arguments exactly as they are

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        definition, call_files = self.definition, CallFiles(environment.scratch)
        prompt = request.prompt
        if self.named:
            prompt = call_files.explain(request, "reply" if definition.output.answer else "file")
        launch = agent_launch(definition, request, environment, prompt, fill=self.named)
        began = call_files.prompt_file.stat().st_ctime_ns
        given_otherwise = self.named and "{prompt" in shell_line(definition.run or "")
        stdin = b"" if given_otherwise else call_files.prompt_file.read_bytes()
        reader = OutputReader(definition.output, lambda line: request.progress(environment.sanitize(line)))
        try:
            with removing_temp_files(definition.temp_files, environment.files):
                done = environment.sandbox.run(launch, timeout=self.timeout, stdin=stdin, watch=reader.watch)
        except FatalAgentError:
            raise self._abstention(reader.errors, environment) from None
        if report := call_files.report():
            reader.read(report)
        missed = done.exit_code in _CANNOT_START and not done.timed_out and not reader.worked
        # A shell line can do its work, and then miss a program in its last step.
        if missed and (self.named or not (call_files.answer() or changed_since(environment.files, began))):
            problem = f"The agent command cannot run: {_last_words(done, environment) or self.name}"
            raise Abstention("missing-program", f"{problem}. {definition.how_to_install}".strip())
        reply = self._reply(done, reader, environment)
        patched = reply.action is None or reply.action.action == "patch"
        if reader.denied and patched and not changed_since(environment.files, began):
            denied = environment.sanitize(reader.denied)[:300]
            problem = f"{self.name} changed nothing, because it was denied: {denied}."
            raise Abstention("write-denied", f"{problem} Allow that in its own settings, then resume.")
        return reply

    def _reply(self, done: Completed, reader: OutputReader, environment: ExecutionEnvironment) -> Reply:
        output = environment.sanitize(done.output)
        answer = (
            None if done.timed_out else CallFiles(environment.scratch).answer() or parse_action(reader.answer)
        )
        if answer is not None:
            return Reply(answer, reader.usage, output)
        failure = ""
        if reader.errors:
            fault = self._abstention(reader.errors, environment)
            if fault.reason.code in _MENDED_BY_NO_RETRY or not reader.worked:
                raise fault
            failure = f"The agent broke off: {environment.sanitize(reader.errors[-1])[:300]}"
        elif done.exit_code != 0 and not done.timed_out:
            if self.definition.output.progress and not reader.worked:
                raise self._abstention(
                    [f"it exited with {done.exit_code}: {output.strip()[-300:]}"], environment
                )
            failure = f"The agent exited with {done.exit_code}. {_last_words(done, environment)}"
        if done.timed_out:
            failure = f"The agent was stopped at its limit of {self.timeout:g} s."
        return Reply(None, reader.usage, output, failure)

    def _abstention(self, errors: list[str], environment: ExecutionEnvironment) -> Abstention:
        return abstention(self.name, list(map(environment.sanitize, errors)), login_advice(self.definition))


def _last_words(done: Completed, environment: ExecutionEnvironment) -> str:
    return environment.sanitize(done.output).strip().rpartition("\n")[2][:300]


def login_advice(definition: AgentDefinition) -> str:
    return f"{definition.how_to_log_in} A key in any other variable must be listed in `pass_env`.".strip()
