"""A project whose check takes milliseconds and still reports test by test, and scripted agents for it."""

from jumar.config import AgentSettings

# Each file in tests/ is a test: it passes when the file of that name in src/ has the same content.
CHECK = r"""
status=0
{
  echo '<testsuite>'
  for test in tests/*; do
    name=${test#tests/}
    result=
    cmp -s "$test" "src/$name" || { result="<failure>src/$name is $(cat "src/$name")</failure>"; status=1; }
    echo "<testcase name='$name'>$result</testcase>"
  done
  echo '</testsuite>'
} > "$JUMAR_JUNIT"
exit $status
"""
CONFIG = '[[check]]\nname = "tests"\nrun = "sh check.sh"\n'
RED = {
    "jumar.toml": CONFIG,
    "check.sh": CHECK,
    "tests/a": "right\n",
    "tests/b": "right\n",
    "src/a": "wrong\n",
    "src/b": "right\n",
}
# For tests of what follows a verdict, which need no sandbox and no second look at an outcome.
FAST_CONFIG = f'sandbox = "process"\n{CONFIG}[run]\nreruns = 0\n'
FAST = RED | {"jumar.toml": FAST_CONFIG}
GREEN = RED | {"src/a": "right\n"}

FIX = "echo right > src/a; echo right > src/b"
BREAK = "echo broken-$JUMAR_REVISION > src/b"
KEEP = ":"

# A module that no test runs. To remove a name from it is a finding that holds by default.
LIBRARY = {"price.py": "def total(): ...\ndef refund(): ...\ndef tax(): ...\n"}
WITHOUT_REFUND = {"price.py": "def total(): ...\ndef tax(): ...\n"}
DROP_REFUND = "sed -i /refund/d price.py"
RESTORE_REFUND = "echo 'def refund(): ...' >> price.py"


def answering(json):
    return f"echo '{json}' > \"$JUMAR_ACTION_FILE\""


def script(*moves):
    """A shell line that makes one move per revision, and then none."""
    cases = " ".join(f"{number}) {move} ;;" for number, move in enumerate(moves, 1))
    return f"case $JUMAR_REVISION in {cases} esac"


def agent(*moves):
    return AgentSettings(command=script(*moves))


def outcome(result):
    return result.verdict.value, result.reason.code
