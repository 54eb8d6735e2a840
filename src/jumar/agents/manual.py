"""Pause the run for `--agent manual`, so that a person can do the work before `jumar resume`."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs.unix import Unix

from jumar.agents.answers import CallFiles
from jumar.agents.calls import record_dropped_from
from jumar.agents.model.files import tracked_paths
from jumar.agents.protocol import Reply, Request, Unparsed, call_name
from jumar.errors import Abstention, ManualTurn
from jumar.folders import remove, write_atomically
from jumar.store import Journal, Runs
from jumar.text import one_line, printable, redact
from jumar.usage import Usage
from jumar.workspace.dropped import Dropped
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.git import Git
from jumar.workspace.worktree import TEMP_FILES, files_and_repositories


@dataclass(frozen=True)
class ManualAgent:
    runs: Runs
    name: str = "manual"

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        # The folder is named for the tree too, since edits apply only to the tree that they began on.
        given = environment.repository.state[:6] if environment.repository else ""
        name = f"manual-{call_name(request.revision, request.role)}-{given}"
        journal = self.runs.journal(request.run)
        link = journal.folder / name
        work, offered = ManualWorkspace(link.resolve()), link.exists()
        try:
            if not offered:
                work = ManualWorkspace(_state_folder() / request.run / link.name)
                work.create(environment, link)
            write_atomically(work.prompt_file, printable(redact(work.full_prompt(request, "person"))))
            answer, changes, dropped = work.answer(), work.changes(), work.dropped()
            if isinstance(answer, Unparsed):
                raise ManualTurn([f"Fix {work.action_file}. {answer.reason}"], request.run)
            if answer is None and not changes and not (offered and request.may_keep):
                task = f"It is your turn. Read {work.prompt_file} and work in {work.workspace}"
                raise ManualTurn(["\n".join([*map(one_line, dropped.sentences()), task])], request.run)
            record_dropped_from(request, dropped, journal)
            work.copy_changes(changes, environment.files)
        except OSError as error:
            raise Abstention("manual-failed", f"Cannot use the folder {work.workspace}: {error}") from error
        return Reply(answer, Usage(calls=1), f"Taken from {work.workspace}")


def _state_folder() -> Path:
    """Return the folder of all workspaces. It is not in the store, as Jest finds no test below a `.git`."""
    return Unix("jumar").user_state_path.resolve() / "manual"


def latest_workspace(journal: Journal) -> "ManualWorkspace | None":
    """Return the workspace that the run offered last."""
    prompts = journal.folder.glob("manual-*/prompt.md")
    latest = max(prompts, key=lambda prompt: prompt.stat().st_mtime_ns, default=None)
    return ManualWorkspace(latest.parent.resolve()) if latest else None


def workspace_around(path: Path) -> "ManualWorkspace | None":
    """Return the workspace that holds `path`, if one does."""
    folders = (folder for folder in path.resolve().parents if folder.parent.parent == _state_folder())
    return next(map(ManualWorkspace, folders), None)


class ManualWorkspace(CallFiles):
    """The folder in which a person works on one call. After `create`, Jumar never edits its files."""

    @property
    def run(self) -> str:
        return self.folder.parent.name

    @property
    def checkout(self) -> Path:
        """A link to the checkout, by which `jumar shell` finds it from inside the workspace."""
        return self.folder / "checkout"

    def create(self, environment: ExecutionEnvironment, link: Path) -> None:
        """Copy the environment's files here, unless that was done before, and make `link` lead here."""
        if not self.folder.exists():
            self._copy_files(environment)
        remove(link)
        link.symlink_to(self.folder)

    def _copy_files(self, environment: ExecutionEnvironment) -> None:
        draft = ManualWorkspace(self.folder.with_suffix(".draft"))
        remove(draft.folder)
        draft.workspace.mkdir(parents=True)
        for path in tracked_paths(environment):
            _copy(environment.files, path, draft.workspace)
        Git(draft.workspace).run("init", "-q", "--template=")
        write_atomically(draft.workspace / ".git/info/exclude", "\n".join(TEMP_FILES))
        Git(draft.workspace).commit_all("The tree as given", "--force")
        given = (draft.workspace / ".git").rename(draft.folder / "given.git")
        if environment.repository:
            environment.repository.copy_to(draft.workspace / ".git")
        else:
            shutil.copytree(given, draft.workspace / ".git")
        if environment.checkout:
            draft.checkout.symlink_to(environment.checkout)
        draft.folder.rename(self.folder)

    def changes(self) -> list[str]:
        listed = self._given.records("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        return sorted(path for path in set(listed) if not path.endswith("/"))

    def dropped(self) -> Dropped:
        """Return what is new here, and is no part of `changes`."""
        excludes = (f"--exclude={pattern}" for pattern in TEMP_FILES)
        listed = self._given.records("ls-files", "-z", "--others", *excludes)
        files, repositories = files_and_repositories(self.workspace, listed)
        return Dropped(sorted({*files} - {*self.changes()}), repositories)

    @property
    def _given(self) -> Git:
        """Jumar's own record of the files, since the person may commit to their `.git` or remove it."""
        return Git(self.workspace).using(GIT_DIR=self.folder / "given.git", GIT_WORK_TREE=self.workspace)

    def copy_changes(self, changes: list[str], files: Path) -> None:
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
    old, new = source / path, target / path
    if old.parent.resolve() != (source.resolve() / path).parent or not os.path.lexists(old):
        return  # it is gone, or a link has replaced its folder
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.is_dir() and not old.is_symlink():  # a submodule
        shutil.copytree(old, new, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy(old, new, follow_symlinks=False)
