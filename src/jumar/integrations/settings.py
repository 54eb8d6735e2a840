"""Jumar's hooks in the settings of an agent CLI, among whatever else is there."""

import json
import re
import stat
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.records.json_files import with_unique_keys

MAX_SETTINGS_BYTES = 16 << 20
Json = dict[str, Any]

HOOK_SECONDS = {"start": 120, "stop": 1800}
# With flags it is still Jumar's. In a longer line it is the user's own.
_OURS = re.compile(r"""[^;&|\n]*\bjumar['"]? hook (start|stop)( +--[\w ,.='"-]+)?""")


@dataclass(frozen=True)
class Host:
    """An agent CLI that runs hooks."""

    file: str
    prompt_event: str
    stop_event: str
    units_per_second: int  # of its `timeout`
    advice: str

    def hooks(self, program: str) -> dict[str, Json]:
        """Return the group of hooks that Jumar adds to each event."""
        moments = {"SessionStart": "start", self.prompt_event: "start", self.stop_event: "stop"}
        return {event: {"hooks": [self._hook(program, moment)]} for event, moment in moments.items()}

    def _hook(self, program: str, moment: str) -> Json:
        timeout = HOOK_SECONDS[moment] * self.units_per_second
        return {"type": "command", "command": f"{program} hook {moment}", "timeout": timeout}


HOSTS = {
    "claude": Host(".claude/settings.json", "UserPromptSubmit", "Stop", 1, "Start a new session."),
    "codex": Host(
        ".codex/hooks.json",
        "UserPromptSubmit",
        "Stop",
        1,
        "Codex skips them silently until you trust this folder, and then the hooks with /hooks.",
    ),
    "gemini": Host(
        ".gemini/settings.json",
        "BeforeAgent",
        "AfterAgent",
        1000,
        "Gemini CLI skips them silently unless you trust this folder.",
    ),
}


@dataclass(frozen=True)
class SettingsFile:
    host: Host
    path: Path
    content: bytes
    settings: Json

    @classmethod
    def read(cls, root: Path, host: Host) -> "SettingsFile":
        path = root / host.file
        try:
            if path.exists() and path.stat().st_size > MAX_SETTINGS_BYTES:
                raise ValueError("it is over the limit of 16 MiB")
            content = path.read_bytes() if path.exists() else b""
            return cls(host, path, content, _parse(content))
        except UnicodeDecodeError:
            problem = "it is not UTF-8 text"
        except json.JSONDecodeError as error:
            problem = (
                f"line {error.lineno} is not plain JSON, as with a comment or a stray comma ({error.msg})"
            )
        except RecursionError:
            problem = "it is nested too deeply"
        except (OSError, ValueError) as error:
            problem = str(error)
        advice = "Fix it, or edit it by hand: `jumar hook install --print` shows the hooks."
        raise UsageError("bad-settings", f"{host.file} was left as it is: {problem}. {advice}")

    @property
    def installed(self) -> bool:
        return not self._missing("jumar")

    def install(self, program: str) -> bool:
        """Add the missing hooks, and return whether any was. One that the user has edited stays."""
        hooks = self.settings.get("hooks", {})
        added = {event: [*hooks.get(event, []), group] for event, group in self._missing(program).items()}
        if added:
            self._write(self.settings | {"hooks": hooks | added})
        return bool(added)

    def uninstall(self) -> bool:
        hooks = dict(self.settings.get("hooks", {}))
        events = [event for event in self.host.hooks("") if any(map(_has_ours, hooks.get(event, [])))]
        if not events:
            return False
        for event in events:
            hooks[event] = [rest for group in hooks[event] for rest in _without_ours(group)]
            if not hooks[event]:
                del hooks[event]
        settings = self.settings | {"hooks": hooks}
        if not hooks:
            del settings["hooks"]
        if settings or self.path.is_symlink():
            self._write(settings)
        else:
            self.path.unlink()
        return True

    def _missing(self, program: str) -> dict[str, Json]:
        hooks = self.settings.get("hooks", {})
        wanted = self.host.hooks(program).items()
        return {event: group for event, group in wanted if not any(map(_has_ours, hooks.get(event, [])))}

    def _write(self, settings: Json) -> None:
        """Write the settings with the file's own indent, line endings, BOM and mode, following a link."""
        before = self.content.decode("utf-8-sig")
        indent = re.search(r'^([ \t]+)"', before, re.MULTILINE)
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
        text += "\n" if not before or before.endswith("\n") else ""
        content = text.replace("\n", "\r\n" if "\r\n" in before else "\n").encode(errors="backslashreplace")
        path = self.path.resolve()
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        write_atomically(path, (BOM_UTF8 if self.content.startswith(BOM_UTF8) else b"") + content)
        if mode is not None:
            path.chmod(mode)


def _parse(content: bytes) -> Json:
    text = content.decode("utf-8-sig")
    # A repeated key is refused, since writing the file back would lose its first value.
    settings = json.loads(text, object_pairs_hook=with_unique_keys) if text.strip() else {}
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise ValueError('it should be a JSON object, and so should its "hooks"')
    for event in {event for host in HOSTS.values() for event in host.hooks("")}:
        if not isinstance(settings.get("hooks", {}).get(event, []), list):
            raise ValueError(f"hooks.{event} should be a list")
    return settings


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OURS.fullmatch(str(hook.get("command", "")).strip()))


def _has_ours(group: object) -> bool:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return isinstance(hooks, list) and any(map(_is_ours, hooks))


def _without_ours(group: Any) -> list[Any]:
    if not _has_ours(group):
        return [group]
    others = [hook for hook in group["hooks"] if not _is_ours(hook)]
    return [group | {"hooks": others}] if others else []
