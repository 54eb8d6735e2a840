"""Route a support ticket. The answer is {"queue": NAME}, with billing, access, shipping or other."""

from router.queues import QUEUES

FIELDS = ["request.body", "request.customer"]
EVIDENCE = ["response.queue", "feedback"]
MASK_FIELDS = ["email"]
GOLD = {"right_queue": "review.queue"}


def check(task, answer: dict):
    return "" if answer["queue"] in QUEUES else f"There is no queue {answer['queue']!r}."


def grade(task, answer: dict):
    if answer["queue"] == task.right_queue:
        return 1
    return 0.25 if answer["queue"] == "other" else 0  # a person will pass it on
