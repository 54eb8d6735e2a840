"""What names say about a file: the conventions of test runners and linters."""

import posixpath
import re

from jumar.runners import RUNNERS, any_of, node

JAVASCRIPT = node.SUFFIXES
OTHER_CODE = "java kt scala groovy cs swift php rb exs dart lua c cc cpp sh bash bats feature".split()
CODE = frozenset({"py", "pyi", "go", "rs", "h", "hpp", *JAVASCRIPT, *OTHER_CODE})
PROSE = ("md", "rst", "txt")

TEST_FILE = any_of(*(runner.test_files for runner in RUNNERS))
SUPPORT_FILE = any_of(
    r"(test[_-]?(utils?|helpers?|support|lib|setup)|setup-?[Tt]ests|test(Utils|Helpers))"
    rf"\.(py|go|rs|{node.ANY_SUFFIX})|.*\.(snap|golden)|.*\.approved\..*",
    *(runner.support_files for runner in RUNNERS),
)
TEST_FOLDER = re.compile(
    r"[Tt]ests|__(tests?|mocks|snapshots|fixtures)__|test[_-]?(data|utils?|helpers?|fixtures)|.*\.Tests"
)
# These also name product packages, so they count only where tests are found in them.
MAYBE_TEST_FOLDER = re.compile(
    r"t|testing|specs?|e2e|cypress|checks|acceptance|integration|unit|(.*[_-]|unit)?tests?|tests?[_-].*|.*Tests?"
)
DATA_FOLDER = re.compile(
    r"(^|/)_*(test[_-]?)?(data|fixtures?|cases|samples|golden|snapshots|expected|resources)_*/"
)
EXPECTATION = re.compile(r"expect|golden|snapshot|fixture|cases|vectors|answers?\b|baseline", re.IGNORECASE)
# Outside the test folders, a file or folder with one of these names is the suite's where a test names it.
TEST_DATA = re.compile(rf"(?i){EXPECTATION.pattern}|^(sample|mock)|(?<![a-z])test(data)?(?![a-z]).*\.")
MOCK_CODE = re.compile(rf"(.*\.)?(fixtures?|mocks?)(\.({node.ANY_SUFFIX}))?")
TEMP_FILE = re.compile(r"\.(git)?keep|\.DS_Store|Thumbs\.db|.*(~|\.sw[op]|\.orig)")
NOT_SUITE = any_of(
    r"(README|NOTES)(\.\w+)?|.*requirements.*\.(txt|in)|.*[.-]lock(\.\w+)?|\.gitignore|.*\.bench\.\w+",
    *(re.escape(name) for runner in RUNNERS for name in runner.dependency_files),
)

CHECKING = re.compile(
    r"(?<![a-z])((run|unit|self|doc|py|all)?test|spec|(type)?check|verify|validate|lint|ci|smoke|grade|accept"
    r"|assert|harness|e2e|qa|manage)(s|ing|r|er|ance)?(?![a-z])",
    re.IGNORECASE,
)
RUNS_TESTS = re.compile(r"test|\b(jest|mocha|ruff|mypy|eslint|tsc|clippy|vet|flake8|diff|cmp|make)\b|MAKE")

CONFIG_NAME = any_of(*(runner.config_files for runner in RUNNERS))
CONFIG_PATH = re.compile(f"(^|/)({any_of(*(runner.config_paths for runner in RUNNERS)).pattern})")
# Each is part of the suite only where a check runs the tool.
TOOL_FILES = {
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "pyright": r"pyrightconfig\.json",
    "basedpyright": r"pyrightconfig\.json",
    "ty": r"ty\.toml",
    "flake8": r"\.flake8",
    "pylint": r"\.?pylintrc(\.toml)?",
    "isort": r"\.isort\.cfg",
    "black": r"\.black",
    "bandit": r"\.bandit",
    "lint-imports": r"\.importlinter",
    "pre-commit": r"\.pre-commit-config\.yaml",
    "nox": r"noxfile\.py",
    "tox": r"tox\.toml",
    "just": r"\.?[Jj]ustfile",
    "task": r"Taskfile\.ya?ml",
    "rake": r"Rakefile",
    "eslint": r"\.eslint(rc.*|ignore)|eslint\.config\..*|eslint-suppressions\.json",
    "prettier": r"\.prettier(rc.*|ignore)|prettier\.config\..*",
    "biome": r"biome\.jsonc?",
    "tsc": r"tsconfig.*\.json",
    "vue-tsc": r"tsconfig.*\.json",
    "golangci-lint": r"\.golangci\..*",
    "staticcheck": r"staticcheck\.conf",
    "clippy": r"\.?clippy\.toml",
    "fmt": r"\.?rustfmt\.toml",
    "shellcheck": r"\.shellcheckrc",
    "rubocop": r"\.rubocop.*\.yml",
}


def split(path: str) -> tuple[str, str]:
    """Return the folder, which is empty at the root, and the name."""
    folder, _, name = path.rpartition("/")
    return folder, name


def suffix(path: str) -> str:
    _, dot, ending = split(path)[1].rpartition(".")
    return ending if dot else ""


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def normal(folder: str, word: str) -> str:
    """Return the path that `word` names from `folder`."""
    path = posixpath.normpath(posixpath.join(folder, word))
    return "" if path == "." else path


def is_under(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")
