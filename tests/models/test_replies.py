import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from jumar.models.replies import code_blocks, parse_reply, without_thoughts


class Review(BaseModel):
    passed: bool = False
    why: str = ""


@pytest.mark.parametrize(
    "reply",
    [
        '{"passed": true}',
        'Sure!\n```json\n{\n  "passed": true\n}\n```\nAnything else? {"unrelated": 1}',
        '<think>{"passed": false}?</think>{"passed": true}',
        'Perhaps {"passed": false}\n</think>\n{"passed": true}',
        'First {"passed": false}. No, wait: {"passed": true, "why": "two\nlines"}',
        '{"passed": true, "why": "not {\\"passed\\": false}", "x": {"passed": false}}',
    ],
)
def test_the_answer_is_found_in_a_sloppy_reply(reply):
    assert parse_reply(reply, Review).passed


@pytest.mark.parametrize(
    "reply", ["", "yes", '{"passed": "maybe"}', '{"passed": tr', '<think>{"passed": true}', '{"a":' * 5000]
)
def test_a_reply_without_an_answer_gives_none(reply):
    assert parse_reply(reply, Review) is None


@given(st.text(), st.text(st.characters(exclude_characters="{<")))
def test_prose_never_changes_the_answer(why, prose):
    review = Review(passed=True, why=why)
    assert parse_reply(f"{prose}{review.model_dump_json()}{prose}", Review) == review


def test_tags_in_code_are_not_thoughts():
    reply = "```html\n<think>\nx\n</think>\n```"
    assert without_thoughts(reply) == reply


def test_fences_nest_indent_and_may_stay_open():
    first, second, third = code_blocks("a\n```md\n```sh\nls\n```\n```\n1.\n  ~~~\n  x\n   y\n  ~~~\n```\nz")
    assert (first.before, first.info, first.code) == ("a\n", "md", "```sh\nls\n```\n")
    assert (second.code, second.closed) == ("x\n y\n", True)
    assert (third.code, third.closed) == ("z", False)
