"""Add two numbers. The answer is the sum, as digits alone."""

FIELDS = ["question"]
GOLD = ["total"]


def check(task, answer):
    return {"positive": answer != "0"}


def grade(task, answer):
    return answer == str(task.total)
