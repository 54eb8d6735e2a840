"""What the support desk has. The Developer builds on this file and may not change it."""

TOPICS = {"billing": "accounts", "outage": "on-call", "security": "on-call", "other": "front-desk"}


def is_workable(input, output):
    """The replay predicate: whatever a case expects, somebody must be there to take the ticket."""
    if output.get("queue") not in TOPICS.values():
        return f"nobody reads the queue {output.get('queue')!r}"
    return output.get("reply_within_hours", 0) > 0
