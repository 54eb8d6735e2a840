from pathlib import Path

from desk import TOPICS

PROMPT = Path(__file__).with_name("topic_prompt.txt").read_text()


def route(message, plan, llm):
    reply = llm(PROMPT.format(topics=", ".join(TOPICS), message=message)).strip(" .\n").lower()
    topic = reply if reply in TOPICS else "other"
    hours = 8 if plan == "business" else 48
    if TOPICS[topic] == "on-call":
        hours = 1
    return {"topic": topic, "queue": TOPICS[topic], "reply_within_hours": hours}
