"""Call an agent over the Agent Client Protocol. It uses its own file and terminal tools, not Jumar's."""

import asyncio
import shutil
import subprocess
from asyncio import StreamReader, StreamReaderProtocol, StreamWriter
from collections import deque
from contextlib import AsyncExitStack, suppress
from typing import IO, Any, cast

import acp
from acp import schema
from acp.connection import StreamEvent
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from jumar.agents.answers import CallFiles
from jumar.agents.command import ProgramAgent, changed_since, ends_the_run, removing_temp_files
from jumar.agents.protocol import Reply, Request
from jumar.agents.reading import FatalAgentError, OutputReader
from jumar.config import OutputRules
from jumar.errors import Abstention
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

_MAX_TRANSCRIPT_CHUNKS = 100_000
_SHUTDOWN_SECONDS = 1


class AcpAgent(ProgramAgent):
    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        call_files = CallFiles(environment.scratch)
        prompt = call_files.full_prompt(request, "file").encode(errors="replace").decode()
        launch = self._launch(request, environment, prompt)
        if "/" not in launch.argv[0] and not shutil.which(launch.argv[0]):
            raise Abstention("missing-program", f"The ACP agent `{launch.argv[0]}` is not on PATH.")
        rules = OutputRules(error=self.definition.output.error)
        client, login = _Client(self._reader(rules, request, environment)), self._login(launch, request)
        began = call_files.prompt_file.stat().st_ctime_ns
        with (
            removing_temp_files(self.definition.temp_files, environment.files),
            environment.sandbox.start(launch) as process,
        ):
            failure = asyncio.run(client.run_turn(process, str(environment.root), prompt, self.timeout))
        answer, errors = call_files.answer(), list(map(environment.sanitize, client.reader.errors))
        if errors and answer is None:
            if ends_the_run(client.reader, lambda: changed_since(environment.files, began)):
                raise self._abstention(client.reader.errors, environment, login)
            failure = failure or f"The agent stopped with an error: {errors[-1][:300]}"
        transcript = environment.sanitize("".join(client.transcript))
        return Reply(answer, client.reader.usage, transcript, "" if answer else failure, login)


class _Tokens(BaseModel):
    total: NonNegativeInt = Field(alias="totalTokens")  # includes cached input in both versions
    output: NonNegativeInt | None = Field(None, alias="outputTokens")


class _Client:
    """Handles Jumar's side of one session. The SDK calls `session_update` and `request_permission`."""

    def __init__(self, reader: OutputReader) -> None:
        self.reader = reader
        self.transcript: deque[str] = deque(maxlen=_MAX_TRANSCRIPT_CHUNKS)
        self._line = self._last_logged = ""

    async def run_turn(self, process: subprocess.Popen[bytes], folder: str, prompt: str, limit: float) -> str:
        """Send the prompt and wait for the turn to end. Return why it stopped early, or an empty string."""
        async with AsyncExitStack() as stack:
            writer, reader = await _writer(process.stdin, stack), await _reader(process.stdout, stack)
            agent = acp.connect_to_agent(cast(acp.Client, self), writer, reader, observers=[self._count])
            stack.push_async_callback(_close, agent)
            log = asyncio.create_task(self._follow_log(await _reader(process.stderr, stack)))
            turn = asyncio.create_task(self._prompt(agent, folder, prompt))
            stack.callback(log.cancel)
            stack.callback(turn.cancel)
            done, _ = await asyncio.wait([turn, log], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
            if not done:
                return f"The agent was stopped at its limit of {limit:g} s."
            if log.done() and not log.result():
                return ""
            try:
                return await asyncio.wait_for(turn, _SHUTDOWN_SECONDS)
            except acp.RequestError as error:
                self.reader.errors.append(f"{error} {error.data or ''}")
            except (ConnectionError, TimeoutError, ValidationError):
                await asyncio.wait([log], timeout=_SHUTDOWN_SECONDS)
                problem = "it closed the ACP connection or sent an invalid reply."
                self.reader.errors.append(f"{problem} {self._last_logged}")
            return ""

    async def _prompt(self, agent: acp.Agent, folder: str, prompt: str) -> str:
        await agent.initialize(acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=folder, mcp_servers=[])
        text = schema.TextContentBlock(type="text", text=prompt)
        end = await agent.prompt(session_id=session.session_id, prompt=[text])
        self.reader.errors.clear()
        return "" if end.stop_reason == "end_turn" else f"The agent stopped early: {end.stop_reason}."

    def _count(self, event: StreamEvent) -> None:
        """Record the tokens that the agent reports, with its last reply (ACP 1.1) or in an update (1.2).

        This reads the raw message, because each version of the SDK drops the other's field.
        """
        match event.message:
            case {"result": {"usage": used}} | {"params": {"update": {"cumulativeUsage": used}}}:
                with suppress(ValidationError):
                    tokens = _Tokens.model_validate(used)
                    output = min(tokens.output or 0, tokens.total)
                    self.reader.count(Usage(0, tokens.total - output, output, self.reader.usage.dollars))

    async def _follow_log(self, log: StreamReader) -> bool:
        """Read standard error. Return True at its end, or False at an error that no retry can fix."""
        while not log.at_eof():
            with suppress(ValueError):  # a line that is too long
                line = (await log.readline()).decode(errors="replace")
                self.transcript.append(line)
                self._last_logged = line.strip() or self._last_logged
                try:
                    self.reader.watch(line)
                except FatalAgentError:
                    return False
        return True

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.transcript.append(text)
                self._line = (self._line + text).rstrip("\n").rpartition("\n")[2][-300:]
                self.reader.advance(self._line)
            case schema.ToolCallStart(title=title):
                self._note_tool(title)
            case schema.UsageUpdate(cost=schema.Cost(amount=dollars, currency="USD")):
                self.reader.count(Usage(dollars=dollars))

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Allow the tool for this call only, since an agent may save "always" in the user's settings."""
        self._note_tool(tool_call.title or "a tool")
        for option in options:
            if option.kind == "allow_once":
                allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _note_tool(self, title: str) -> None:
        self.transcript.append(f"\n[{title}]\n")
        self._line = ""
        self.reader.advance(title)


async def _reader(pipe: IO[bytes] | None, stack: AsyncExitStack) -> StreamReader:
    loop, reader = asyncio.get_running_loop(), StreamReader()
    transport, _ = await loop.connect_read_pipe(lambda: StreamReaderProtocol(reader), pipe)
    stack.callback(transport.close)
    return reader


async def _writer(pipe: IO[bytes] | None, stack: AsyncExitStack) -> StreamWriter:
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.connect_write_pipe(lambda: StreamReaderProtocol(StreamReader()), pipe)
    stack.callback(transport.close)
    return StreamWriter(transport, protocol, None, loop)


async def _close(connection: Any) -> None:
    with suppress(ConnectionError, TimeoutError):
        await asyncio.wait_for(connection.close(), _SHUTDOWN_SECONDS)
