"""Tell the user where a slot differs from their checkout, and what was left behind in one."""

from jumar.store import Event


class Notice(Event):
    """Something that changes no verdict, but that a reader of the verdict must know."""

    type = "workspace.notice"

    message: str
    revision: int | None = None  # of the agent's call that it is about. The agent's next call is told of it

    @property
    def subject(self) -> str:
        return f"{self.revision or 0} {self.message}"


def no_history(who: str, exposed: str) -> Notice:
    """Return the notice that the slots of `who` are without the history that would show them `exposed`."""
    return Notice(message=f"Git history is left out for {who}, since it could expose {exposed}.")
