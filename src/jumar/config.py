"""`jumar.toml`: its fields, their defaults, and errors that name the wrong one."""

import re
import shlex
import tomllib
from collections import Counter
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)

from jumar.errors import UsageError, explain

CONFIG_FILE = "jumar.toml"
HARNESS_PREFIX = "harness:"  # and a path: names an agent that is a harness around a model
MAX_TOML_BYTES = 1 << 20
FINDING_CODES = (
    "special-cased",
    "proves-nothing",
    "behaviour-changed",
    "api-removed",
    "untested-change",
    "weak-test",
    "regression",
    "incomplete",
)


def _command(value: object) -> str | list[str]:
    if isinstance(value, str) and value.strip() and "\0" not in value:
        return value
    if isinstance(value, list) and value and all(isinstance(w, str) and "\0" not in w for w in value):
        return value
    raise ValueError("should be a shell line or an array of arguments, and not empty")


def _inside(path: str) -> str:
    if not path or path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError("should be a path inside the repository, from its root")
    return path


def _pattern(line: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        raise ValueError("should be a pattern as in .gitignore") from None
    return line


def _glob(path: str) -> str:
    if any("**" in part and part != "**" for part in path.split("/")):
        raise ValueError("should have ** only as a whole folder's name")
    return path


def _finding_codes(given: list[str], *also: str) -> list[str]:
    """Return the codes, of which one string may hold several, with commas between them."""
    codes, known = [code.strip() for each in given for code in each.split(",")], (*FINDING_CODES, *also)
    if unknown := [code for code in codes if code not in known]:
        raise ValueError(f"{unknown[0]!r} is not a finding's code. The codes are {', '.join(known)}")
    return codes


def _held_codes(given: list[str]) -> list[str]:
    codes = _finding_codes(given, "default", "none") or ["none"]
    if "none" in codes and set(codes) != {"none"}:
        raise ValueError("none means that no finding holds, so give no other code with it")
    return codes


Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]  # fit to give to a process
Name = Annotated[Word, Field(min_length=1)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Command = Annotated[str | list[str], PlainValidator(_command, json_schema_input_type=str | list[str])]
RepositoryPath = Annotated[Word, AfterValidator(_inside)]
Glob = Annotated[RepositoryPath, AfterValidator(_glob)]
Seconds = Annotated[float, Field(gt=0, le=1_000_000, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]
SandboxName = Literal["auto", "bubblewrap", "landlock", "process"]
GoalKind = Literal["fix", "feature", "refactor", "docs", "chore"]


def arguments(command: Command) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else list(command)


def shell_line(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(command)


class Settings(BaseModel):
    """A table of a TOML file. A misspelt field is an error, never silently a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class CheckSettings(Settings):
    name: str = Field(min_length=1)
    run: Command
    timeout: Seconds = 300
    directory: RepositoryPath = "."
    junit: Glob | None = None  # the JUnit XML that the command writes
    quick: Command | None = None  # stands in for `run` until a candidate looks done
    withheld: list[Pattern] = []  # patterns of files that no agent sees; the check runs only at certification
    network: bool = True
    pass_env: list[str] = []
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Word] = {}
    ready: Command | None = None
    reset: Command | None = None
    lock: str | None = None


class EnvironmentSettings(Settings):
    copy_files: list[Glob] = Field(default=[], alias="copy")
    setup: Command | None = None
    setup_when: Literal["always", "needed", "never"] = "always"  # "needed": if the checkout's do not suit
    setup_timeout: Seconds = 900
    pass_env: list[str] = []
    writable: list[Name] = []
    hide: list[Name] = []


class SuiteSettings(Settings):
    """Patterns as in `.gitignore`."""

    include: list[Pattern] = []
    exclude: list[Pattern] = []
    allow: list[Pattern] = []


class RunSettings(Settings):
    min_revisions: int = Field(default=0, ge=0, strict=True)
    max_revisions: Count = 8
    max_seconds: Seconds | None = None
    max_tokens: Count | None = None
    must_pass: list[Annotated[str, Field(min_length=1)]] = []
    kind: GoalKind | None = None
    may_change: list[Annotated[Pattern, Field(min_length=1)]] = []  # tests whose expectations may change
    refactor: bool = False
    strict: bool = False
    reruns: int = Field(default=2, ge=0, le=20, strict=True)
    on_end: Command | None = None
    review: bool = False  # at a terminal, end by asking what to do with the change
    hold: Annotated[list[str], AfterValidator(_held_codes)] = ["default"]
    same_behaviour: bool = False
    look_for: Annotated[list[str], AfterValidator(_finding_codes)] = list(FINDING_CODES)
    findings_seconds: Annotated[float, Field(ge=0, le=1_000_000, strict=True)] | None = None
    unconfined_findings: bool = False
    challenge: bool = False
    challenge_rounds: Count = 3

    @property
    def caps(self) -> "Caps":
        return Caps(tokens=self.max_tokens, seconds=self.max_seconds)


class Caps(Settings):
    """The most that a whole run may spend, on its agent and its models together."""

    calls: Count | None = None
    tokens: Count | None = None
    seconds: Seconds | None = None


class ModelSettings(Settings):
    model: str | None = None
    base_url: str | None = None
    provider: Literal["openai", "anthropic", "gemini", "codex"] | None = None
    key_env: str | None = None
    request_timeout: Seconds = 300
    retries: int = Field(default=3, ge=0, le=20, strict=True)
    context_tokens: Count | None = None
    reply_tokens: Count | None = None
    requests_per_minute: Count | None = None
    cache: bool = True
    wait_for_quota: Seconds | None = None

    def with_quota_wait_of(self, agent: "ModelSettings | None") -> Self:
        """Return the settings with the agent's `wait_for_quota`, unless they have their own."""
        limit = self.wait_for_quota or (agent and agent.wait_for_quota)
        return self.model_copy(update={"wait_for_quota": limit}) if limit else self

    as_patient_as = with_quota_wait_of  # its name in the first release


class AgentSettings(ModelSettings):
    name: str | None = None
    command: Command | None = None
    timeout: Seconds = 1800
    pass_env: list[str] = []
    writable: list[Name] = []
    harness_calls: Count = 8  # to the model, in one call of `harness:PATH`

    @property
    def is_harness(self) -> bool:
        return is_harness(self.name)


def is_harness(agent: str | None) -> bool:
    """Return whether an agent's name is that of a harness, the one kind that goes with a model."""
    return bool(agent and agent.startswith(HARNESS_PREFIX))


class OutputRules(Settings):
    """Each rule is JMESPath for a line of JSON or, if it begins with ^, a pattern for a line of text."""

    progress: list[str] = []
    error: list[str] = []
    denied: list[str] = []
    answer: list[str] = []
    input_tokens: list[str] = []
    output_tokens: list[str] = []
    dollars: list[str] = []
    usage_id: list[str] = []


def _plain_glob(pattern: str) -> str:
    if "**" in pattern or not PurePosixPath(pattern).parts:
        raise ValueError("should name files, with * but not **")
    return pattern


class AgentDefinition(Settings):
    """An agent's command line, as data. docs/agents.md explains the fields."""

    like: str | None = None
    run: Command | None = None
    acp: bool = False
    confined: list[Word] = []
    unconfined: list[Word] = []
    model: Word | None = None
    model_flag: Word = "--model"
    args: list[Word] = []
    env: dict[Annotated[str, Field(pattern=r"^\w+$")], Word] = {}
    pass_env: list[Word] = []
    writable: list[Word] = []
    temp_files: list[Annotated[Word, AfterValidator(_inside), AfterValidator(_plain_glob)]] = Field(
        default=[], validation_alias=AliasChoices("temp_files", "droppings")
    )
    logins: list[Word] = []
    first_login_wins: bool = False
    keyring_logins: list[Word] = []
    how_to_install: str = ""
    how_to_log_in: str = ""
    how_to_avoid_keyring: str = ""
    output: OutputRules = OutputRules()


class Config(Settings):
    version: Literal[1] = 1
    sandbox: SandboxName = "auto"
    checks: list[CheckSettings] = Field(default=[], alias="check")
    environment: EnvironmentSettings = EnvironmentSettings()
    suite: SuiteSettings = SuiteSettings()
    run: RunSettings = RunSettings()
    agent: AgentSettings = AgentSettings()
    agents: dict[str, AgentDefinition] = {}
    challenger: AgentSettings | None = None
    reviewer: ModelSettings | None = None
    oracle: ModelSettings | None = None
    runtime: ModelSettings | None = None
    solver: ModelSettings | None = None

    @property
    def guarded_environment(self) -> EnvironmentSettings:
        """`[environment]`, hiding the login files of the agents that `[agents]` defines too."""
        signs = (sign.partition("#")[0] for agent in self.agents.values() for sign in agent.logins)
        hide = [*self.environment.hide, *(sign for sign in signs if "/" in sign)]
        return self.environment.model_copy(update={"hide": hide}) if self.agents else self.environment

    @field_validator("version", mode="before")
    @classmethod
    def _known_version(cls, version: object) -> object:
        if version != 1:
            raise ValueError("this Jumar reads version 1; a later one needs a newer Jumar")
        return version

    @model_validator(mode="after")
    def _distinct_checks(self) -> Self:
        for name, uses in Counter(check.name for check in self.checks).items():
            if uses > 1:
                raise ValueError(f"two checks are named {name!r}")
        return self


S = TypeVar("S", bound=Settings)


def parse_toml(kind: type[S], content: bytes, name: str) -> S:
    """Read a TOML file's bytes as `kind`. `name` is what an error calls the file."""
    if len(content) > MAX_TOML_BYTES:
        raise UsageError("bad-config", f"{name} is larger than the limit of 1 MiB.")
    try:
        return kind.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text; save it as UTF-8"
    except RecursionError:
        problem = "it is nested too deeply"
    except tomllib.TOMLDecodeError as error:
        problem = str(error)
    except ValidationError as error:
        problem = explain(error)
    raise UsageError("bad-config", f"{name}: {problem}")
