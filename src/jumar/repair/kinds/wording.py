"""Reads the kind of a goal from its words."""

import re
from collections.abc import Iterable

from jumar.config import GoalKind

# The kinds that need no test to go from red to green. Each allows all that those before it do.
WITHOUT_PROOF: tuple[GoalKind, ...] = ("docs", "chore", "refactor")

_PREFIX = re.compile(r"\s*(\w+)(?:\([^()\n]*\))?!?:\s")
_KIND_OF_PREFIX: dict[str, GoalKind] = {
    "fix": "fix",
    **dict.fromkeys(("feat", "feature"), "feature"),
    **dict.fromkeys(("refactor", "perf", "style"), "refactor"),
    **dict.fromkeys(("docs", "doc"), "docs"),
    **dict.fromkeys(("chore", "build", "ci", "test", "tests"), "chore"),
}

_RESTRUCTURING = r"""refactor\w* | simplif\w+ | clean(s|ed|ing)?[ -]?(ups?)? | tidy | renam\w+ | rework\w*
    | restructur\w+ | reorgani\w+ | extract | inline | moderni[sz]\w+ | optimi[sz]\w+ | perf | performance
    | faster | speed[ -]?up | typing | typed | type[ -]?(hint|annotation|alias|stub|check|def)\w* | annotat\w+
    | return\ types? | generics? | mypy | pyright | readability | formatting(?!\ of) | reformat\w* | lint\w*
    | code\ style | pyupgrade | ruff | flake8 | prettier
    | \w+\((style|types?)\) | f-strings? | pylint | eslint | biome
    | black | isort | clippy | gofmt | unused | unneeded | unnecessary | redundant | dead\ code | autoupdate
    | duplicated?\ code | code\ duplication | de-?duplicat\w+ | pep[ -]?\d+ | shebangs?
    | (private|internal)\ (\S+\ )?(method|function|helper|class|wrapper|module)s?
    | (lazy|defer\w*|relative)\ (\S+\ )?imports? | drop\w*\ (support\ for\ )?(eol\ )?(python|node|go)"""
_UPKEEP = r"""bump\w* | release[sd]? | v?\d+\.\d+\.\d+\S* | dependenc\w+ | deps | requirements | lock[ ]?file
    | ci | workflows? | (github|gh)[ -](actions?|pages) | pre-commit | tox | nox | codecov | coverage | build
    | packaging | pypi | npm | classifiers? | makefile | pyproject | gitignore | tests? | benchmarks?
    | docs? | documentation | change(log|s) | badges? | examples? | renovate | dependabot | package\.json
    | publish\w* | sponsor\w* | funding | contributors? | authors | copyright | logo | website | metadata
    | readthedocs | sphinx | travis | husky | codeql | lint-staged | setup\.(py|cfg)
    | (python|node|go|py)\ ?\d[\d.]* | pypy | pytest | rtd | intersphinx | python_requires | towncrier
    | (python|node|go)\ versions? | ^merge\ branch\ '[^']*'$
    | (issue|pr|pull\ request|bug\ report)\ (template|form)s? | \.?[\w-]+\.(ya?ml|cfg|cff|lock|in)"""
_PROSE = r"""readme | typos? | spelling | grammar | wording | docstrings? | jsdocs? | licen[sc]e | links?
    | ^(\S+\ ){0,3}comments?(?![/-]) | \w+\.(md|rst) | (pr|issue)\ ref(erence)?s? | security\ policy
    | code\ of\ conduct | contributing | mention | note\ (about|on|that) | document | faq | tutorial"""
_FAULT = r"fix\w* | bug\w* | crash\w* | regression | correct\w* | prevent\w* | avoid\w* | handle[sd]?"
_ADDITION = r"feat(ure)? | add(s|ed)? | support\w* | allow\w* | implement\w* | introduc\w+ | deprecat\w+"
# The first that a subject matches is its kind. What was changed says more than the verb, as in "Fix typo".
_KIND_OF_WORDS: list[tuple[str, GoalKind]] = [
    (_RESTRUCTURING, "refactor"),
    (_UPKEEP, "chore"),
    (_PROSE, "docs"),
    (_FAULT, "fix"),
    (_ADDITION, "feature"),
]


def kind_of_prefix(goal: str) -> GoalKind | None:
    """Return the kind that a Conventional Commits prefix, such as `docs:` or `fix(parser)!:`, names."""
    prefix = _PREFIX.match(goal)
    return _KIND_OF_PREFIX.get(prefix[1].lower()) if prefix else None


def guess_kind(message: str) -> GoalKind | None:
    """Return the kind that the first line of a commit's message suggests, or None if it has no words.

    One that promises nothing is a chore, which is done only if it changes no product code.
    """
    subject = message.strip().partition("\n")[0]
    for words, kind in _KIND_OF_WORDS:
        if _has(words, subject):
            return kind
    return kind_of_prefix(subject) or ("chore" if subject else None)


def is_only_upkeep(message: str) -> bool:
    """Return whether a subject with no prefix names upkeep, and promises no change of behaviour."""
    subject = message.strip().partition("\n")[0]
    promises = kind_of_prefix(subject) or _has(_FAULT, subject) or _has(_ADDITION, subject)
    return _has(_UPKEEP, subject) and not promises


def _has(words: str, subject: str) -> bool:
    return bool(re.search(rf"(?<![\w.`])({words})(?![\w`(])", subject, re.IGNORECASE | re.VERBOSE))


def widest(kinds: Iterable[GoalKind | None]) -> GoalKind | None:
    """Return the kind that allows the most change. None, which may stand for any goal, allows all."""
    order = (*WITHOUT_PROOF, None, "fix", "feature")
    return max(kinds, key=order.index, default=None)
