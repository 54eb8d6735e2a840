"""`--agent manual`: the run pauses, a person or an IDE's agent does the work, and `jumar resume` takes it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from jumar.agents.answers import CallFiles
from jumar.agents.model.files import tracked_paths
from jumar.agents.protocol import Reply, Request, Unparsed
from jumar.errors import Abstention, Escalation
from jumar.folders import remove, write_atomically
from jumar.store.runs import Runs
from jumar.text import printable, redact
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.git import Git
from jumar.workspace.worktree import TEMP_FILES

_AUTHOR = {"GIT_AUTHOR_NAME": "Jumar", "GIT_AUTHOR_EMAIL": "jumar@localhost"}
_COMMITTER = {"GIT_COMMITTER_NAME": "Jumar", "GIT_COMMITTER_EMAIL": "jumar@localhost"}


@dataclass(frozen=True)
class ManualAgent:
    runs: Runs
    name: str = "manual"

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        given = (environment.files / ".git/refs/heads/main").read_text()[
            :6
        ]  # edits belong to the tree they began on
        desk = ManualWorkspace(self.runs.journal(request.run).folder / f"manual-{request.revision}-{given}")
        call_files = CallFiles(desk.folder)
        try:
            if not desk.folder.exists():
                desk.lay_out(environment)
            write_atomically(call_files.prompt_file, printable(redact(call_files.explain(request, "person"))))
            answer, changes = call_files.answer(), desk.changes()
            if isinstance(answer, Unparsed):
                raise _waiting(f"Mend {call_files.action_file}. {answer.reason}", request)
            if answer is None and not changes:
                raise _waiting(
                    f"It is your turn. Read {call_files.prompt_file} and work in {desk.workspace}", request
                )
            desk.hand_in(changes, environment.files)
        except OSError as error:
            raise Abstention(
                "manual-failed", f"Cannot use the workspace {desk.workspace}: {error}"
            ) from error
        return Reply(answer, Usage(calls=1), f"Taken from {desk.workspace}")


def _waiting(task: str, request: Request) -> Escalation:
    return Escalation("manual-turn", f"{task}\nThen run `jumar resume {request.run}`.")


@dataclass(frozen=True)
class ManualWorkspace:
    """One call's lasting folder. Once it is laid out, Jumar only ever reads its workspace."""

    folder: Path

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    @property
    def _git(self) -> Git:
        """Jumar's own record of what it gave. The person has a copy, to commit to or to remove."""
        return Git(self.workspace).using(GIT_DIR=self.folder / "given.git", GIT_WORK_TREE=self.workspace)

    def lay_out(self, environment: ExecutionEnvironment) -> None:
        draft = ManualWorkspace(self.folder.with_suffix(".draft"))
        remove(draft.folder)
        draft.workspace.mkdir(parents=True)
        for path in tracked_paths(environment):
            _copy(environment.files, path, draft.workspace)
        Git(draft.workspace).run("init", "-q", "--template=")
        write_atomically(draft.workspace / ".git/info/exclude", "\n".join(TEMP_FILES))
        git = Git(draft.workspace).using(None, **_AUTHOR, **_COMMITTER)
        git.run("add", "--force", "--all")
        git.run("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "The tree as given")
        shutil.copytree(draft.workspace / ".git", draft.folder / "given.git")
        draft.folder.rename(self.folder)

    def changes(self) -> list[str]:
        listed = self._git.records("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        return sorted(path for path in set(listed) if not path.endswith("/"))

    def hand_in(self, changes: list[str], files: Path) -> None:
        for path in changes:
            for parent in reversed(Path(path).parents[:-1]):
                if (files / parent).is_symlink() or not (files / parent).is_dir():
                    remove(files / parent)
            remove(files / path)
        for path in changes:
            source = self.workspace / path
            if source.is_symlink() or source.is_file():
                _copy(self.workspace, path, files)


def _copy(source: Path, path: str, target: Path) -> None:
    if (source / path).parent.resolve() != (source.resolve() / path).parent or not os.path.lexists(
        source / path
    ):
        return  # a link has taken its folder's place
    (target / path).parent.mkdir(parents=True, exist_ok=True)
    if (source / path).is_dir() and not (source / path).is_symlink():  # a submodule
        shutil.copytree(source / path, target / path, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy(source / path, target / path, follow_symlinks=False)
