import pytest

from jumar.admission.command.recognition import missing_program, named_runner


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        (["/usr/bin/python3.11", "-B", "-m", "pytest", "-q"], "pytest"),
        ("cd a && X='a b' uv run --frozen pytest", "pytest"),
        ("ruff check .\ncoverage run -m unittest discover", "unittest"),
        ("./manage.py test", "django"),
        ("npx --no -- vitest run", "vitest"),
        ("node --experimental-strip-types --test", "node"),
        ("go vet ./... && go test ./...", "go"),
        ("cargo +nightly test", "cargo"),
        ("python3 test_cases.py", "unittest"),
        ("python3 test_plain.py", None),
        ("cargo test --no-run", None),
        ("docker compose run web pytest", None),
        ("pip install pytest", None),
        ("echo 'a; pytest'", None),
        ("python -I -m unittest", None),
        ("pytest '", None),
    ],
)
def test_named_runner(command, runner, tmp_path):
    (tmp_path / "test_cases.py").write_text("if __name__ == '__main__':\n    unittest.main()")
    (tmp_path / "test_plain.py").write_text("assert True  # not unittest.main()")
    assert named_runner(command, tmp_path) == runner


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("python -S -m pytest", "pytest"),
        ("make direct", "absent-runner"),
        ("make shell", "absent-runner"),
        ("bash -c 'absent-runner -q'", "absent-runner"),
        ("absent-runner; exit 1", None),
        ("python -c 'import absent'", None),
    ],
)
def test_missing_program(run, command, program):
    makefile = "direct:\n\tabsent-runner\nshell:\n\tcd . && absent-runner\n"
    assert missing_program(run({"Makefile": makefile}, command)) == program


def test_any_other_command_has_its_exit_code_alone(run):
    result = run({}, "python -c 'import unittest.mock, pytest; print(\"1 failed\")'")
    assert (result.report, result.passed, result.output) == (None, True, "1 failed\n")
