"""The agent `harness:PATH`: a harness of the `repo` domain, around a model."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from jumar.agents.protocol import Action, Keep, Patch, Reply, Request, Unparsed
from jumar.config import HARNESS_PREFIX, AgentSettings, ModelSettings
from jumar.errors import Abstention, UsageError
from jumar.evolve.domains.repo.domain import RepoOptions
from jumar.evolve.domains.repo.shell import BadPatch, Shell, shell_tools
from jumar.evolve.harness.source import read_harness
from jumar.evolve.harness.traces import Trace, trace_of
from jumar.evolve.plan import HarnessLimits
from jumar.guest import Harness, ToolError, open_guest
from jumar.guest.llm import explain_refusal, llm_tool
from jumar.models import Completion, Model, Query, open_model
from jumar.runs.context import Context
from jumar.runs.settings import merge
from jumar.templates import render
from jumar.text import count, last_line
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

STARTERS = ("bare", "react")


def open_harness_agent(context: Context, settings: AgentSettings) -> "HarnessAgent":
    """Return the agent, or raise `UsageError` if it has no model or its harness does not load."""
    name = (settings.name or "").removeprefix(HARNESS_PREFIX)
    endpoint = {"base_url": settings.base_url, "key_env": settings.key_env}
    model = settings if settings.model else merge(context.config.solver or ModelSettings(), **endpoint)
    if not name or settings.command:
        raise UsageError("unknown-agent", "Name a file or a folder, and no command, as in harness:agent.py.")
    if not model.model:
        advice = "Name it with --model, or as [solver] model in jumar.toml."
        raise UsageError("no-solver", f"The harness {name} needs a model to call. {advice}")
    harness, limits = _read(context.root, name), HarnessLimits(calls=settings.harness_calls)
    with open_guest(context.sandbox, harness, limits.limits, hidden=context.hidden) as guest:
        if not (loaded := guest.check()).ok:
            problem = f"{name} should define `solve(task, tools)`, and does not load."
            raise UsageError("bad-harness", f"{problem}\n{loaded.error}")
    solver = open_model(model.with_quota_wait_of(settings), context.store.reply_cache)
    return HarnessAgent(f"{HARNESS_PREFIX}{Path(name).name}", harness, solver, limits, settings.timeout)


def _read(root: Path, name: str) -> Harness:
    if name in STARTERS:
        return Harness(render("evolve/domains/texts/repo.py.jinja", react=name == "react"))
    try:
        return read_harness(root / Path(name).expanduser())
    except OSError as error:
        raise UsageError("bad-harness", f"Cannot read the harness {name}: {error.strerror}.") from None


class HarnessAgent:
    """Gives the harness the prompt as its task. As in an evolution, only the patch that it returns counts."""

    def __init__(self, name: str, harness: Harness, model: Model, limits: HarnessLimits, timeout: float):
        self.name = f"{name} with {model.name}"
        self._harness, self._model, self._limits, self._timeout = harness, model, limits, timeout

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        if request.role == "judge":
            return Reply(Unparsed(reason="A harness answers with a patch, and so cannot judge."), Usage())
        deadline, timeout, used = time.monotonic() + self._timeout, RepoOptions().timeout, list[Usage]()
        shell = Shell(environment, request.checks, timeout)

        def in_time(doing: str) -> float:
            if (left := deadline - time.monotonic()) <= 0:
                raise ToolError(f"the agent's {self._timeout:g} s are spent")
            request.progress(f"The harness {doing}")
            return left

        def opened() -> Shell:
            shell.timeout = min(timeout, in_time("runs a command"))
            return shell

        tools = {**shell_tools(opened, timeout), "diff": shell.diff}
        tools["llm"] = llm_tool(self._completer(request, in_time, used))
        head = environment.repository.history.commit if environment.repository else None
        task = {"question": request.prompt, "repo": environment.files.name, "base_commit": head or ""}
        limits = replace(self._limits.limits, seconds=min(self._limits.seconds, self._timeout))
        with open_guest(environment.sandbox, self._harness, limits, hidden=environment.hidden) as guest:
            result = guest.run(task, tools)
        trace = trace_of("", result)
        failure = f"The harness failed: {last_line(trace.error)}" if trace.fault else ""
        action = Unparsed(reason=failure) if failure else self._act(shell, result.value, trace)
        return Reply(action, sum(used, Usage()), _transcript(trace), failure)

    def _completer(
        self, request: Request, in_time: Callable[[str], float], used: list[Usage]
    ) -> Callable[[Query], Completion]:
        def complete(query: Query) -> Completion:
            in_time(f"asks {self._model.name}")
            # A later revision may ask the same again, and must not get the cached reply.
            sample = f"{request.run}/{request.role}/{request.revision}/{query.sample}"
            try:
                reply = self._model.complete(replace(query, sample=sample))
            except Abstention as fault:
                raise ToolError(explain_refusal(self._model, fault)) from None
            used.append(reply.usage)  # a cached one too: the call that paid for it was never recorded
            return reply

        return complete

    def _act(self, shell: Shell, answer: object, trace: Trace) -> Action:
        calls = len(trace.solver_steps)
        spent = ", which is all that `harness_calls` allows" * (calls >= self._limits.calls)
        after = f"after {count(calls, 'call')} to the model{spent}"
        if not isinstance(answer, str):
            return Unparsed(reason="The harness's answer is not text, and so no patch.")
        if not answer.strip():
            return Keep(reason=f"The harness changed nothing, {after}.")
        try:
            shell.put(answer)
        except BadPatch as error:
            return Unparsed(reason=f"The harness's answer is no patch that applies: {error}")
        return Patch(reason=f"The harness gave a patch {after}.")


def _transcript(trace: Trace) -> str:
    lines = []
    for step in trace.steps:
        lines += [f"--- {step.tool}", *step.args, *(f"{name}: {text}" for name, text in step.kwargs.items())]
        lines += ["--- error", step.error] if step.error else ["--- reply", step.value or ""]
    ending = {"printed": trace.output, "error": trace.error, "answer": trace.answer}
    return "\n".join([*lines, *(f"--- {name}\n{text}" for name, text in ending.items() if text)])
