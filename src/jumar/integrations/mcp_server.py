"""The MCP server. Its tools gather evidence and ask; none of them decides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import ValidationError

from jumar import sketch
from jumar.errors import JumarError, explain
from jumar.findings.finding import Findings
from jumar.integrations.checkpoints import Checkpoints
from jumar.project import Project
from jumar.records.outputs import from_typed
from jumar.repair.commands import verify_for_agent
from jumar.repair.report import VerifyReport
from jumar.sketch.cases.case import digest
from jumar.text import redact
from jumar.verdict import Verdict

Json = dict[str, Any]
_INSTRUCTIONS = (
    "Jumar judges this repository on fresh evidence. Call `verify` before you say that work is done, and "
    "`checkpoint` before a risky change. Read a sketch before you change the files that it projects. "
    "Only a person can approve a change to the tests or to a sketch."
)


def make_server(root: Path) -> MCPServer:
    server = MCPServer("jumar", instructions=_INSTRUCTIONS, version=version("jumar"), log_level="WARNING")
    tools = _Tools(root)
    reading = ToolAnnotations(read_only_hint=True)
    adding = ToolAnnotations(read_only_hint=False, destructive_hint=False)
    server.add_tool(tools.verify, annotations=adding)
    server.add_tool(tools.checkpoint, annotations=adding)
    server.add_tool(tools.list_sketches, annotations=reading)
    server.add_tool(tools.read_sketch, annotations=reading)
    server.add_tool(tools.propose_case, annotations=adding)
    return server


@dataclass(frozen=True)
class _Tools:
    """An agent reads these docstrings."""

    root: Path

    def verify(
        self,
        hold: list[str] | None = None,
        same_behaviour: bool = False,
        findings_seconds: float | None = None,
    ) -> Json:
        """Run the repository's checks on the files as they are now, and get the verdict and the failures.

        The verdict is admitted (green), rejected (red), escalated (the tests were changed or a finding
        holds, so a person must decide) or abstained (the checks could not run). Checks and tests are those
        of HEAD. `effects` are the calls whose outcome the tests ask to change. `findings` are what else the
        change was seen to do: read them, and mend what was not meant. They hold only if `hold` lists their
        codes, or "default" for the grave ones. With `same_behaviour` every difference in behaviour holds
        too. `findings_seconds` limits the search, and 0 skips it.
        """
        options = {
            "hold": hold or None,
            "same_behaviour": same_behaviour,
            "findings_seconds": findings_seconds,
        }
        with self._project() as project:
            return _for_agent(verify_for_agent(project, None, **options))

    def checkpoint(self) -> Json:
        """Verify and, only if admitted, save the files as a checkpoint that `jumar restore` goes back to."""
        with self._project() as project, project.trees.in_use():
            answer = _for_agent(verify_for_agent(project, None))
            green = answer["verdict"] == Verdict.ADMITTED
            saved = Checkpoints(project).save(answer["tree"], "green", answer["run"]).id if green else None
            return answer | {"checkpoint": saved}

    def list_sketches(self) -> Json:
        """List the sketches: the specifications from which some of the repository's files are generated."""
        with self._project() as project:
            return {"sketches": project.workshop.names()}

    def read_sketch(self, name: str) -> Json:
        """Read a sketch's rules, the files that it projects, and the counterexamples that people approved."""
        with self._project() as project:
            found = project.workshop.read(name)
            shown = {"id", "input", "expected", "rule"}
            return {
                "name": found.name,
                "text": found.text,
                "projection": list(found.settings.projection),
                "counterexamples": [c.model_dump(include=shown) for c in found.archive.active.values()],
            }

    def propose_case(self, name: str, input: Json, expected: Any, rule: str = "") -> Json:
        """Propose a case that the sketch `name` seems to get wrong, with the general rule if you see one.

        `expected` is any JSON value, or {"$raises": "ValueError"} for an exception.
        If the code gives another output than `expected`, the case waits for a person. Nothing else changes.
        """
        with self._project() as project:
            case = sketch.Case(
                id=f"mcp-{digest(input)[:8]}", input=input, expected=from_typed(expected), rule=rule
            )
            proposal = sketch.propose(project.workshop, name, case, "an agent, over MCP")
            decision = proposal.decision
            return proposal.outcome.as_json() | {
                "decision": decision.id if decision else None,
                "decided": decision.answer.choice if decision and decision.answer else None,
            }

    @contextmanager
    def _project(self) -> Iterator[Project]:
        try:
            with Project.open(self.root) as project:
                yield project
        except JumarError as error:
            raise ToolError(redact(f"{error} [{error.reason.code}]")) from error
        except ValidationError as error:
            raise ToolError(explain(error)) from error


def _for_agent(report: VerifyReport) -> Json:
    """Return the result without its details, which may name the tests of a withheld check."""
    result = report.run.as_json()
    shared = {
        name: result[name] for name in ("run", "verdict", "reason", "tree", "decision", "findings", "effects")
    }
    found = report.journal.last(Findings)
    shared["not_checked"] = found.not_checked if found else []
    return shared | {"failures": [{"name": name, "output": output} for name, output in report.failures()]}
