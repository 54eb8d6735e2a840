"""Run checks and agents in a slot, confined, with the checkout's dependencies in place."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from jumar.config import Command, EnvironmentSettings, arguments, shell_line
from jumar.errors import Abstention, disk_full_in
from jumar.folders import cache_folder, config_folder, paths_from
from jumar.sandbox import Access, Launch, Sandbox
from jumar.text import clip, printable, redactor
from jumar.verdict import Reason
from jumar.workspace.disk import require_space
from jumar.workspace.environment import inherited, origin
from jumar.workspace.environment.credentials import credentials
from jumar.workspace.environment.daemons import without_daemons
from jumar.workspace.environment.dependencies import VIRTUALENV
from jumar.workspace.environment.launches import expose_programs, expose_repository, redirect
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.private import PRIVATE_VIRTUALENV, private_dependencies
from jumar.workspace.environment.relocation import Relocation
from jumar.workspace.environment.scripts import needs_staged_change
from jumar.workspace.environment.snaps import ahead_of_launchers
from jumar.workspace.environment.source import DependencySource
from jumar.workspace.slot_repository import SlotRepository

_CUT_MARGIN = 16_000  # dropped beside a cut, which may leave a part of a secret that is not recognised


@dataclass(frozen=True)
class ExecutionEnvironment:
    """One use of a slot. It builds the launches of the processes that run there."""

    sandbox: Sandbox
    files: Path  # the slot's files, as Jumar reaches them
    root: Path  # the same files, as a process sees them
    scratch: Path  # private, empty at first, writable, and at the same path for both
    hidden: Sequence[Path]  # paths that no process may read
    dependency_error: Reason | None  # why the dependencies in place are not those that this tree asks for
    _factory: "EnvironmentFactory" = field(repr=False)
    _home: Path
    repository: SlotRepository | None  # None outside a slot
    _mounts: DependencyMounts | None = None
    _for_agent: bool = False
    disposable: bool = False  # no process has a network, or can write outside the slot
    readable: Sequence[Path] = ()  # further paths that every process may read

    @property
    def checkout(self) -> Path | None:
        return self._factory.checkout

    @property
    def tools(self) -> Path:
        """The folder of Jumar's test-runner plugins, which lasts from one use of the slot to the next."""
        return self._home / "runners-probes"

    @property
    def edited_copies(self) -> Sequence[str]:
        """The files of `copy` that a process changed. They are known once the environment is closed."""
        return self._mounts.edited if self._mounts else ()

    @property
    def edited_packages(self) -> Sequence[str]:
        """The files that an agent changed in folders of dependencies. They are known at the same time."""
        return self._mounts.edited_packages if self._mounts else ()

    @property
    def built_virtualenvs(self) -> list[Path]:
        """The virtual environments that the set-up command built for this tree."""
        dependencies = self._mounts.dependencies if self._mounts else ()
        built = (each for each in dependencies if self._mounts and each.root != self._mounts.source.checkout)
        return [each.path for each in built if each.kind == VIRTUALENV]

    def read_only(self, launch: Launch) -> Launch:
        """Return a launch with its own access, which may also read the slot's files and dependencies."""
        given = launch.access
        readable = [*(path for path in given.readable if not path.is_relative_to(self.root)), self.files]
        access = replace(given, readable=readable, hidden=[*given.hidden, *self.hidden])
        launch = replace(launch, access=access)
        launch = redirect(launch, self._mounts) if self._mounts else launch
        moved = {**launch.access.moved, **launch.access.overlaid}
        return replace(
            launch, access=replace(launch.access, writable=given.writable, moved=moved, overlaid={})
        )

    def launch(
        self,
        argv: Sequence[str],
        *,
        directory: str = ".",
        env: Mapping[str, str] | None = None,  # added to the scrubbed environment
        pass_env: Sequence[str] = (),  # names or globs of withheld variables to let through
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = True,
    ) -> Launch:
        """Return the launch of `argv` in this environment, for `sandbox.run` or `sandbox.start`."""
        factory, cwd = self._factory, self.root / directory
        caches, cache_variables = factory.build_caches
        given = inherited.scrubbed(os.environ) | cache_variables
        given |= inherited.listed([*factory.settings.pass_env, *pass_env])
        given |= inherited.required(given, cwd, self.scratch) | dict(env or {})
        if self.sandbox.confines and "PATH" in given:
            given["PATH"] = ahead_of_launchers(given["PATH"])
        given |= without_daemons(given, self.scratch, self.files / directory)
        writable = [*factory.paths(factory.settings.writable), *writable]
        hidden = [*self.hidden, *credentials(given, [*readable, *writable], for_agent=self._for_agent)]
        writable = [self.files, self.scratch, *caches, *writable]
        readable = [
            path for path in (*self.readable, *readable) if not any(map(path.is_relative_to, writable))
        ]
        access = Access(writable, readable, hidden, network=network)
        access = expose_repository(access, self.repository, self.sandbox) if self.repository else access
        if self.disposable:
            access, given = self._disposable(access, given)
        elif self._for_agent and self.sandbox.can_overlay:
            overlaid = {path: path for path in map(Path.resolve, caches) if path.is_dir()}
            access = replace(access, overlaid=overlaid)
        launch = Launch(argv, cwd, given, access)
        if self._mounts:
            return redirect(launch, self._mounts)
        return expose_programs(launch, factory.source) if factory.source else launch

    def _disposable(self, access: Access, variables: dict[str, str]) -> tuple[Access, dict[str, str]]:
        """Discard writes to caches and the user's folders where the sandbox can, and else refuse them."""
        own = [self.files, self.scratch]
        shared = [path.resolve() for path in access.writable if path not in own]
        access = replace(access, readable=[*access.readable, *shared], network=False, shared_temporary=False)
        if self.sandbox.can_overlay:
            return replace(access, writable=own, overlaid={p: p for p in shared if p.is_dir()}), variables
        builds = self._home / "builds"
        builds.mkdir(exist_ok=True)
        return replace(access, writable=[*own, builds]), variables | inherited.private_caches(builds)

    def confirm_origin(self, launch: Launch) -> None:
        """Raise `Abstention` if the launch could test the checkout's code instead of the slot's."""
        if self._mounts and not self._mounts.mounted:
            origin.confirm_origin(launch, self._mounts.source.checkout, confined=self.sandbox.confines)

    def stage_for(self, launch: Launch) -> None:
        """Leave the slot's change unstaged, as `jumar apply` does, unless the launch needs it staged."""
        if self.repository:
            self.repository.stage(
                needs_staged_change(launch.argv, self.files / launch.cwd.relative_to(self.root))
            )

    def sanitize(self, output: str) -> str:
        """Remove secrets, terminal codes, and the paths that differ from one slot to the next."""
        return self.normalize(self._redact(printable(output)))

    def excerpt(self, output: str, limit: int) -> str:
        """Return the start and the end of `output`, sanitized, in a time that depends only on `limit`."""
        read = 4 * (limit + _CUT_MARGIN)  # terminal codes and paths make up much of some output
        if len(output) <= 2 * read:
            return clip(self.sanitize(output), limit)
        first, last = limit // 3, limit - limit // 3
        head = self.sanitize(output[:read])[:-_CUT_MARGIN][:first]
        tail = self.sanitize(output[-read:])[_CUT_MARGIN:][-last:]
        return f"{head}\n[{len(output) - limit:,} characters left out]\n{tail}"

    @cached_property
    def _redact(self) -> Callable[[str], str]:
        """Made once, since each line of a check's or an agent's output passes through it."""
        return redactor(self._factory.secrets)

    def normalize(self, output: str) -> str:
        """Act as `sanitize`, but leave secrets: this is for identifiers, which rules still have to match."""
        output = printable(output)
        names = {self.scratch: "$TMPDIR", self.files: ".", self.root: ".", self._home / "mirrors": "$MIRRORS"}
        for folder, name in (names | {self.tools: "$JUMAR"}).items():
            output = Relocation({folder: Path("\0")}).text(output) if str(folder) in output else output
            output = output.replace("\0/", "" if name == "." else f"{name}/").replace("\0", name)
        return output


@dataclass(frozen=True)
class EnvironmentFactory:
    """Opens the environments of one checkout. It inspects the checkout once, on first use."""

    sandbox: Sandbox
    settings: EnvironmentSettings
    checkout: Path | None  # None outside a repository
    hidden: Sequence[Path]  # the store, the git directory, and whatever a method withholds
    may_mount: bool = True  # False if a launch will run outside the sandbox, and so cannot rely on mounts

    @contextmanager
    def open(
        self,
        files: Path,
        home: Path,
        repository: SlotRepository | None = None,
        *,
        with_dependencies: bool = True,
        for_agent: bool = False,
    ) -> Iterator[ExecutionEnvironment]:
        """Yield an environment for the slot at `files`, and remove its dependencies afterwards.

        `home` is the slot's private folder, which lasts between uses. With `for_agent`, writes to build
        caches are discarded where the sandbox can do that, so that no check builds on them.
        """
        files, home = files.resolve(), home.resolve()
        with ExitStack() as stack:
            try:
                environment = replace(self._bare(files, home, repository, stack), _for_agent=for_agent)
                if with_dependencies and self.source:
                    environment = self._add_dependencies(environment, self.source, stack)
            except OSError as error:
                message = f"Could not prepare the workspace: {error}"
                raise disk_full_in(error) or Abstention("cannot-furnish", message) from error
            yield environment

    @cached_property
    def source(self) -> DependencySource | None:
        return DependencySource(self.checkout.resolve(), self.settings.copy_files) if self.checkout else None

    @cached_property
    def build_caches(self) -> tuple[list[Path], dict[str, str]]:
        return inherited.build_caches()

    @cached_property
    def secrets(self) -> set[str]:
        found = inherited.secrets(os.environ)
        for path in (dependency.path for dependency in (self.source.dependencies if self.source else ())):
            if ".env" in path.name and path.is_file():
                found |= inherited.secrets(inherited.read_dotenv(path))
        return found

    def paths(self, names: Sequence[str]) -> list[Path]:
        return paths_from(self.checkout or Path.cwd(), names) if names else []

    def _bare(
        self, files: Path, home: Path, repository: SlotRepository | None, stack: ExitStack
    ) -> ExecutionEnvironment:
        scratch = stack.enter_context(inherited.scratch_folder(home))
        hidden = [*self.hidden, config_folder(), cache_folder(), inherited.short_scratches()]
        hidden += [*filter(None, [self.checkout]), *self.paths(self.settings.hide)]
        return ExecutionEnvironment(self.sandbox, files, files, scratch, hidden, None, self, home, repository)

    def _add_dependencies(
        self, environment: ExecutionEnvironment, source: DependencySource, stack: ExitStack
    ) -> ExecutionEnvironment:
        files, dependencies = environment.files, source.dependencies
        if source.stale_sources(files):
            dependencies = [dependency for dependency in dependencies if not dependency.is_extension]
        built, dependency_error, repository = [], None, environment.repository
        tags, when = repository.history.tags if repository else "", self.settings.setup_when
        if not (setup := self.settings.setup):
            dependency_error = None if when == "never" else source.mismatch(files)
        elif when == "always" or (when == "needed" and source.needs_setup(files, shell_line(setup), tags)):
            try:
                key = source.key(files, shell_line(setup), tags)
                built = private_dependencies(key, files, partial(self._set_up, setup, source, repository))
            except Abstention as abstention:
                dependency_error = abstention.reason
        mounted = self.may_mount and self.sandbox.can_mount and not built
        mounts = stack.enter_context(DependencyMounts(source, files, environment._home, mounted=mounted))
        mounts.add([*built, *dependencies], self.sandbox)
        if source.active and any(dependency.place == PRIVATE_VIRTUALENV for dependency in built):
            mounts.substitute(source.active, files / PRIVATE_VIRTUALENV)
        if environment._for_agent:
            mounts.watch_packages(self.sandbox)
        return replace(environment, root=mounts.root, dependency_error=dependency_error, _mounts=mounts)

    def _set_up(
        self,
        command: Command,
        source: DependencySource,
        repository: SlotRepository | None,
        copy: Path,
        home: Path,
    ) -> None:
        """Run the set-up command in `copy`, starting from the checkout's dependencies."""
        mounts = DependencyMounts(source, copy, home, mounted=False)
        mounts.add(source.dependencies, self.sandbox)
        if source.active and source.active not in mounts.relocation.moves:
            mounts.substitute(source.active, copy / PRIVATE_VIRTUALENV)
        mounts.hide_dropped_packages()
        with ExitStack() as stack:
            environment = replace(self._bare(copy, home, repository, stack), _mounts=mounts)
            launch = environment.launch(arguments(command), env={"UV_NO_SYNC": "0"})
            done = self.sandbox.run(launch, timeout=self.settings.setup_timeout)
        if done.exit_code != 0:
            require_space([copy], done.output)
            how = "ran out of time (`setup_timeout`)" if done.timed_out else f"exited with {done.exit_code}"
            output = clip(environment.sanitize(done.output).strip(), 1500)
            raise Abstention("setup-failed", f"The set-up command `{shell_line(command)}` {how}.\n{output}")
        mounts.drop_copied_files()
