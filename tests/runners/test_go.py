import pytest

from support.runners import needs

pytestmark = needs("go")


@pytest.fixture
def go(run, tmp_path_factory):
    cache = str(tmp_path_factory.getbasetemp() / "go-cache")
    env = {"GOCACHE": cache, "GOFLAGS": "-vet=off", "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    module = {"svc/go.mod": "module example.com/svc\ngo 1.18\n"}
    return lambda files, command="go test ./...": run(module | files, command, directory="svc", env=env)


def source(body, imports='"testing"'):
    return f"package p\nimport ({imports})\n{body}\n"


def test_every_outcome_behind_make(go):
    files = {
        "svc/Makefile": "test:\n\tgo test -failfast ./...\n",
        "svc/a_test.go": source("""
            func TestBad(t *testing.T) { t.Error("got <2>, want \\"3\\"") }
            func TestTable(t *testing.T) {
                t.Run("one row", func(t *testing.T) { t.Log("noise") })
                t.Run("skipped", func(t *testing.T) { t.Skip() })
            }"""),
        "svc/unbuilt/a_test.go": source("func TestX(t *testing.T) { absentFunction() }"),
        "svc/panics/a_test.go": source("func TestP(t *testing.T) { panic(1) }\nfunc TestQ(t *testing.T) {}"),
        "svc/untested/a.go": "package p\n",
    }
    result = go(files, "make test")
    assert result.tests == {
        "svc::TestBad": "failed",
        "svc::TestTable": "passed",
        "svc::TestTable/one_row": "passed",
        "svc::TestTable/skipped": "skipped",
        "svc/panics::TestP": "failed",
    }
    assert (result.broken, result.finished) == (["svc/panics::", "svc/unbuilt::"], True)
    assert "absentFunction" in result.report.failures["svc/unbuilt::"]
    assert 'got <2>, want "3"' in result.report.failures["svc::TestBad"]
    assert 'got <2>, want "3"' in result.output
    assert "noise" not in result.output


def test_a_test_that_prints_a_lot_keeps_its_first_and_last_words(go):
    body = """func TestLoud(t *testing.T) {
        fmt.Println("first words")
        for n := 0; n < 5000; n++ { fmt.Println("line", n) }
        t.Error("last words")
    }"""
    result = go({"svc/a_test.go": source(body, '"fmt"; "testing"')})
    assert (result.tests, result.finished) == ({"svc::TestLoud": "failed"}, True)
    assert "first words" in result.report.failures["svc::TestLoud"]
    assert "last words" in result.report.failures["svc::TestLoud"]
    assert "last words" in result.output
    assert "line 2500" not in result.output


def test_a_cached_verdict_is_never_used(go, tmp_path):
    # Go's cache does not know of what a child process reads.
    probe = f'exec.Command("test", "-e", "{tmp_path}/gone")'
    body = f"func TestX(t *testing.T) {{ if {probe}.Run() == nil {{ t.Fail() }} }}"
    files = {"svc/a_test.go": source(body, '"os/exec"; "testing"')}
    assert go(files).passed
    (tmp_path / "gone").touch()
    assert go({}).tests == {"svc::TestX": "failed"}


def test_an_exit_before_the_tests_gives_no_whole_report(go):
    files = {
        "svc/a.go": source("func init() { os.Exit(0) }", '"os"'),
        "svc/a_test.go": source("func TestX(t *testing.T) { t.Fail() }"),
    }
    result = go(files)
    assert (result.exit_code, result.report.complete) == (0, False)


def test_no_tests_is_an_empty_and_whole_report(go):
    result = go({"svc/a.go": "package p\n"})
    assert (result.tests, result.finished, result.passed) == ({}, True, False)
