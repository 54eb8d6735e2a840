from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.admission.command.merge import merge
from jumar.runners import junit
from jumar.runners.invocation import Paths

GOOD = '<testsuite name="s"><testcase classname="Cart" name="adds"/></testsuite>'
BOMB = '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>'


def report(content):
    return merge([junit.parse(content, Paths(Path("/slot"), Path("/slot")), ".")], str, str)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ('cp source "$JUMAR_JUNIT"', {}),
        ('mkdir "$JUMAR_JUNIT" && cp source "$JUMAR_JUNIT/TEST-a.xml"', {}),
        ("mkdir out && cp source out/TEST-a.xml && echo '<coverage/>' > out/coverage.xml", {}),
        ("mkdir out && cp source out/a.report", {"junit": "out/*.report"}),
        ("mkdir out && cp source out/a.xml", {"junit": "out"}),
    ],
)
def test_a_new_report_is_found(run, command, settings):
    result = run({"source": GOOD}, command, **settings)
    assert (result.tests, result.passed) == ({"Cart::adds": "passed"}, True)


def test_a_report_that_was_in_the_tree_never_counts(run):
    assert run({"junit.xml": GOOD}, "true").report is None
    assert run({}, "mv junit.xml moved.xml").report is None
    named = run({}, "true", junit="moved.xml")
    assert (named.tests, named.passed) == ({}, False)


def test_a_runner_that_also_writes_xml_counts_once(run):
    result = run({"test_a.py": "def test_a(): pass"}, "pytest --junitxml=out.xml")
    assert result.tests == {"test_a.py::test_a": "passed"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cp bomb out.xml", "entities"),
        ("head -c 40 source > out.xml", "unclosed"),
        ("mkfifo out.xml", "regular file"),
        ("ln -s source out.xml", "link"),
        ("dd if=/dev/null of=out.xml bs=1 seek=200000000", "128 MiB"),
        ("cp deep out.xml", "nested"),
    ],
)
def test_an_unreadable_report_is_no_pass_and_says_why(run, command, cause):
    files = {"source": GOOD, "bomb": BOMB, "deep": "<testsuite>" * 5000 + "</testsuite>" * 5000}
    result = run(files, command, junit="out.xml")
    assert (result.exit_code, result.passed) == (0, False)
    assert cause in result.output


def test_outcomes_and_repeated_names():
    found = report(b"""<testsuites><testsuite name="s">
        <testcase name="twin"/><testcase name="twin"><failure message="second"/></testcase>
        <testcase name="xfail"><skipped type="pytest.xfail"/></testcase>
        <testcase name="off" status="notrun"/>
        <testcase name="both"><failure>call</failure></testcase>
        <testcase name="both"><error message="failed on teardown with x">teardown</error></testcase>
        <testcase file="/slot/t/test_a.py" name="t.test_a"><error message="collection failure"/></testcase>
        </testsuite></testsuites>""")
    assert found.tests == {
        "s::twin": "passed",
        "s::twin #2": "failed",
        "s::xfail": "skipped",
        "s::off": "skipped",
        "s::both": "failed",
    }
    assert (found.failures["s::both"], found.broken) == ("call\nteardown", ["t/test_a.py"])


@pytest.mark.parametrize(("failures", "complete"), [(0, True), (2, True), (3, False), ("many", False)])
def test_a_pass_on_a_rerun_explains_only_its_own_failed_tries(failures, complete):
    case = '<testcase name="a"><flakyFailure/><flakyFailure/><flakyError/></testcase>'
    found = report(f'<testsuite failures="{failures}" errors="1">{case}</testsuite>'.encode())
    assert (found.tests, found.complete) == ({"a": "passed"}, complete)


def test_a_failure_outside_every_test_is_not_lost():
    assert not report(b'<testsuite errors="1"><testcase name="a"/></testsuite>').complete


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_encodings(encoding):
    head = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    assert list(report((head + GOOD.replace("adds", "é")).encode(encoding)).tests) == ["Cart::é"]


@given(st.lists(st.tuples(st.sampled_from(["a", "a #2", "a #3", "", "b::c", "b\nc"]), st.booleans())))
def test_every_case_keeps_an_id_and_an_outcome_of_its_own(cases):
    body = "".join(f"<testcase name={quoteattr(name)}>{'<failure/>' * bad}</testcase>" for name, bad in cases)
    outcomes = report(f"<testsuite>{body}</testsuite>".encode()).tests.values()
    assert list(outcomes) == ["failed" if bad else "passed" for _, bad in cases]
