"""`--agent-command`: any program as the agent."""

from dataclasses import dataclass

from jumar.agents.answers import Exchange
from jumar.agents.protocol import Reply, Request
from jumar.config import AgentSettings, Command, arguments, shell_line
from jumar.errors import Abstention
from jumar.folders import user_paths
from jumar.workspace.stage import Stage

_CANNOT_START = (126, 127)


@dataclass(frozen=True)
class CommandAgent:
    command: Command
    settings: AgentSettings

    @property
    def name(self) -> str:
        return shell_line(self.command)

    def call(self, request: Request, stage: Stage) -> Reply:
        exchange = Exchange(stage.scratch)
        launch = stage.launch(
            arguments(self.command),
            env=exchange.offer(request),
            pass_env=self.settings.pass_env,
            writable=user_paths(self.settings.writable),
        )
        done = stage.sandbox.run(
            launch,
            timeout=self.settings.timeout,
            stdin=exchange.prompt_file.read_bytes(),
            watch=lambda line: request.progress(stage.tidy(line)),
        )
        output = stage.tidy(done.output)
        last_words = output.strip().rpartition("\n")[2][:300]
        if done.timed_out:
            failure = f"The agent was stopped at its limit of {self.settings.timeout:g} s."
            return Reply(None, transcript=output, failure=failure)
        if done.exit_code in _CANNOT_START:
            raise Abstention("missing-program", f"The agent command cannot run: {last_words or self.name}")
        answer = exchange.answer()
        if answer is None and done.exit_code != 0:
            return Reply(
                None, transcript=output, failure=f"The agent exited with {done.exit_code}. {last_words}"
            )
        return Reply(answer, transcript=output)
