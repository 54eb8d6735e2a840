"""Run an agent that is a program: a built-in CLI, one from `jumar.toml`, or `--agent-command`."""

from dataclasses import dataclass

from jumar.agents.answers import CallFiles, parse_action
from jumar.agents.invocation import agent_launch, changed_since, removing_temp_files
from jumar.agents.protocol import Reply, Request
from jumar.agents.reading import FatalAgentError, OutputReader
from jumar.config import AgentDefinition, shell_line
from jumar.errors import Abstention
from jumar.models.cli_errors import abstention
from jumar.sandbox import Completed
from jumar.workspace.execution import ExecutionEnvironment

_CANNOT_START = (126, 127)
_NOT_RETRYABLE = ("login-failed", "quota-spent", "rate-limited")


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
            prompt = call_files.full_prompt(request, "reply" if definition.output.answer else "file")
        launch = agent_launch(definition, request, environment, prompt, fill=self.named)
        began = call_files.prompt_file.stat().st_ctime_ns
        prompt_in_argv = self.named and "{prompt" in shell_line(definition.run or "")
        stdin = b"" if prompt_in_argv else call_files.prompt_file.read_bytes()
        reader = OutputReader(definition.output, lambda line: request.progress(environment.sanitize(line)))
        try:
            with removing_temp_files(definition.temp_files, environment.files):
                done = environment.sandbox.run(launch, timeout=self.timeout, stdin=stdin, watch=reader.watch)
        except FatalAgentError:
            raise self._abstention(reader.errors, environment) from None
        if report := call_files.report():
            reader.read(report)
        not_started = done.exit_code in _CANNOT_START and not done.timed_out and not reader.worked
        # A shell line may do its work, and only then fail to find a program.
        if not_started and (
            self.named or not (call_files.answer() or changed_since(environment.files, began))
        ):
            problem = f"The agent command cannot run: {_last_line(done, environment) or self.name}"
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
        call_files = CallFiles(environment.scratch)
        if not done.timed_out and (answer := call_files.answer() or parse_action(reader.answer)):
            return Reply(answer, reader.usage, output)
        failure = ""
        if reader.errors:
            fault = self._abstention(reader.errors, environment)
            if fault.reason.code in _NOT_RETRYABLE or not reader.worked:
                raise fault
            failure = f"The agent stopped with an error: {environment.sanitize(reader.errors[-1])[:300]}"
        elif done.exit_code != 0 and not done.timed_out:
            if self.definition.output.progress and not reader.worked:
                error = f"it exited with {done.exit_code}: {output.strip()[-300:]}"
                raise self._abstention([error], environment)
            failure = f"The agent exited with {done.exit_code}. {_last_line(done, environment)}"
        if done.timed_out:
            failure = f"The agent was stopped at its limit of {self.timeout:g} s."
        return Reply(None, reader.usage, output, failure)

    def _abstention(self, errors: list[str], environment: ExecutionEnvironment) -> Abstention:
        return abstention(self.name, list(map(environment.sanitize, errors)), login_advice(self.definition))


def _last_line(done: Completed, environment: ExecutionEnvironment) -> str:
    return environment.sanitize(done.output).strip().rpartition("\n")[2][:300]


def login_advice(definition: AgentDefinition) -> str:
    return f"{definition.how_to_log_in} A key in any other variable must be listed in `pass_env`.".strip()
