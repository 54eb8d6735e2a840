"""Small changes to source code, each with a description of exactly what it does."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from pathlib import PurePosixPath

from jumar.findings.mutation_operators import LOGGING, Operator, is_exempt, sites
from jumar.findings.source import Function, Source, is_docstring, lines_of, parts_of, walk

MAX_QUOTED = 60  # characters of code in a phrase

_COMPARISONS = {"<=": "<", "<": "<=", ">=": ">", ">": ">=", "==": "!=", "!=": "=="}
_COMMON = {**_COMPARISONS, "+": "-", "-": "+", "min": "max", "max": "min"}
_BOOLEANS = {"true": "false", "false": "true"}
_WORDS = {"and": "or", "or": "and"}
_SIGNS = {"&&": "||", "||": "&&"}
_C_LIKE = _COMMON | _BOOLEANS | _SIGNS | {"===": "!==", "!==": "==="}

_SWAPPABLE = re.compile(
    r"(?<=\s)(?:[<>]=?|[=!~]==?|&&|\|\||[-+])(?=\s)|(?<![\w$])(?:and|or|[Tt]rue|[Ff]alse|m(?:in|ax)(?=\())\b"
)
_DEFINITION = re.compile(r"\b(def|function|func|fun|fn)\s+$")
_NUMBER = re.compile(r"(?<![\w.$])(?<![\d.][eE][-+])(?:0|[1-9]\d{0,14})(?:\.\d+)?(?![\w.])", re.ASCII)
_IF = re.compile(r"(?<![\w.$])(?:el|els|else)?if\b")
_CONST_FN = re.compile(rb"(pub\S* )?const (unsafe )?fn ")
# None needs an import or a declared type, and none can be caught.
_TRAPS = {
    "python": b'__import__("os")._exit(70)',
    "javascript": b"""Function("process.kill(process.pid, 'SIGKILL')")()""",
    "go": b'if true { go func() { panic("entered") }(); select {} }',
    "rust": b"if true { extern crate std; std::process::exit(70) }",
}


@dataclass(frozen=True)
class Language:
    """What may be swapped in a language, and how its conditions are written. The defaults are Java's."""

    lexer: str  # its name in Pygments
    swaps: Mapping[str, str] = field(default_factory=lambda: _C_LIKE)
    never: str = "false && ({})"
    # Patterns around and inside a condition. The last two count only outside any brackets that it opens.
    start: str = rf"{_IF.pattern}\s*\(\s*"
    end: str = r"\)"
    unsupported: str = r"(?!)"  # what makes it more than an expression, so that it cannot be put in brackets


_BARE = rf"{_IF.pattern}[ \t]*"
_BRACED = Language("", start=_BARE, end=r"[ \t]\{", unsupported=r"[\n,]|\b(let|var|case|func|unsafe|else)\b")
_C = Language("c", never="0 && ({})", unsupported=r"[^=!<>]=(?!=)|,")
_BY_SUFFIXES = {
    "py": Language(
        "python",
        _COMMON | _WORDS | {"True": "False", "False": "True"},
        "False and ({})",
        _BARE,
        r":(?!=)|\belse\b",
        r"\n|\blambda\b",
    ),
    "js cjs mjs": Language("javascript"),
    "ts cts mts": Language("typescript"),
    "jsx": Language("jsx"),
    "tsx": Language("tsx"),
    "java": Language("java"),
    "kt": Language("kotlin"),
    "cs": Language("csharp"),
    "php": Language("php", _C_LIKE | _WORDS),
    "c": _C,
    "cc cpp": replace(_C, lexer="cpp", swaps=_C_LIKE | _WORDS),
    "go": replace(_BRACED, lexer="go", unsupported=r"\n|\b(func|else)\b"),
    "rs": replace(_BRACED, lexer="rust", unsupported=r"\n|=>|\b(let|match|unsafe|if|else)\b"),
    "swift": replace(_BRACED, lexer="swift"),
    "rb": Language("ruby", _C_LIKE | _WORDS, end=r"\)(?=[ \t\r]*(\n|then\b))", unsupported=";"),
    "lua": Language(
        "lua", _COMMON | _BOOLEANS | _WORDS | {"==": "~=", "~=": "=="}, "false and ({})", _BARE, r"\bthen\b"
    ),
    # In a shell, `<` and `>` redirect.
    "sh": Language(
        "bash",
        _BOOLEANS | _SIGNS | {sign: _COMMON[sign] for sign in ("==", "!=", "+", "-")},
        "false && {{ {}; }}",
        _BARE,
        r"[;\n]\s*then\b",
        r"[;\n]",
    ),
}
LANGUAGES = {f".{suffix}": language for names, language in _BY_SUFFIXES.items() for suffix in names.split()}


@dataclass(frozen=True, order=True)
class Mutation:
    """The replacement of `code[start:end]` by `new`."""

    start: int
    end: int
    new: str
    operator: Operator = field(default=Operator.SWAP, compare=False)

    @property
    def of_condition(self) -> bool:
        return self.operator is Operator.NEVER

    def apply(self, code: str) -> str:
        return code[: self.start] + self.new + code[self.end :]

    def line(self, code: str) -> int:
        """Return the line of the first character that is changed, other than a space."""
        return _line_number(code, self.end - len(code[self.start : self.end].lstrip()))

    def phrase(self, code: str) -> str:
        """Return the change as a clause, such as "`<=` becomes `<`"."""
        return self.operator.value.format(old=quoted(code[self.start : self.end]), new=quoted(self.new))

    def describe(self, path: str, code: str) -> str:
        """Return the place and the change, with the column where the line alone would leave it open."""
        number, old = _line_number(code, self.start), code[self.start : self.end]
        line = code.split("\n")[number - 1]
        several = len(_IF.findall(line)) > 1 if self.of_condition else line.count(old) > 1
        column = self.start - code.rfind("\n", 0, self.start)
        where = f" at column {column}" if several else ""
        what = f"never taken{where}" if self.of_condition else f"{old}{where} becomes {self.new}"
        return f"{path}:{number}: {what}, in `{line.strip()[:100]}`"


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix in LANGUAGES


def mutations(path: str, code: str) -> list[Mutation]:
    """Return each swapped operator, changed number and disabled branch, in order. None is inside a string."""
    language, bare = _masked(path, code)
    found = [Mutation(*number.span(), _other_number(number[0])) for number in _NUMBER.finditer(bare)]
    for token in _SWAPPABLE.finditer(bare):
        if token[0] in language.swaps and not _DEFINITION.search(bare, token.start() - 20, token.start()):
            operator = Operator.BOUNDARY if token[0][0] in "<>" else Operator.SWAP
            found.append(Mutation(*token.span(), language.swaps[token[0]], operator))
    for start, end in _conditions(language, bare):
        space = " " if bare[start - 1].isalpha() else ""  # as in `if(a):`
        found.append(Mutation(start, end, space + language.never.format(code[start:end]), Operator.NEVER))
    return sorted(found)


def mutants_of(path: str, code: str, lines: Set[int]) -> list[Mutation]:
    """Return the mutations that start on those lines, the likeliest to show a weak test first.

    Every line has its first before any has a second. None is in a docstring, a type, an import, a logging
    call or an error's message, as far as the language's syntax is known.
    """
    found = [each for each in (mutations(path, code) if is_code(path) else ()) if each.line(code) in lines]
    if source := Source.of(path, _encoded(code)):
        found = [each for each in found if not _is_exempt(source, code, each)]
        found += [each for each in _of_syntax(source, code, lines) if each.line(code) in lines]
    else:
        texts = code.split("\n")
        found = [each for each in found if not LOGGING.search(texts[each.line(code) - 1])]
    found.sort(key=lambda each: (list(Operator).index(each.operator), each))
    seen, turns = Counter[int](), {}
    for each in found:
        seen[each.line(code)] += 1
        turns[each] = seen[each.line(code)]
    return sorted(turns, key=turns.__getitem__)


def trapped(source: Source, functions: Sequence[Function]) -> bytes:
    """Return the file with each of the functions made to end its process as soon as it is entered."""
    content = source.content
    insertions = [each for function in functions for each in _trap(source, function)]
    for position, text in sorted(insertions, reverse=True):
        content = content[:position] + text + content[position:]
    return content


def numbers_in(path: str, code: str) -> list[tuple[int, str]]:
    """Return the code's numeric constants, each after the number of its line."""
    return [(_line_number(code, n.start()), n[0]) for n in _NUMBER.finditer(_masked(path, code)[1])]


def _of_syntax(source: Source, code: str, lines: Set[int]) -> Iterator[Mutation]:
    for node in (each for each in walk(source.root) if not lines.isdisjoint(lines_of(each))):
        for site in (each for each in sites(source, node) if not is_exempt(source, node)):
            start, end = (len(_decoded(source.content[:byte])) for byte in (site.start, site.end))
            yield Mutation(start, end, site.template.format(code[start:end]), site.operator)


def _is_exempt(source: Source, code: str, mutation: Mutation) -> bool:
    start, end = (len(_encoded(code[:position])) for position in (mutation.start, mutation.end))
    return is_exempt(source, source.root.descendant_for_byte_range(start, end) or source.root)


def quoted(code: str) -> str:
    """Return code on one line, cut to fit in a sentence."""
    text = " ".join(code.split()).rstrip(",;")
    return text if len(text) <= MAX_QUOTED else f"{text[: MAX_QUOTED - 3]}..."


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogatepass")


def _trap(source: Source, function: Function) -> list[tuple[int, bytes]]:
    """Return what to insert into a function, each piece after its position."""
    body, trap = function.body, _TRAPS[source.language.name]
    if source.language.name == "python":
        first = next(iter(parts_of(body)), body)
        if is_docstring(first):
            return [(first.end_byte, b"; " + trap)]
        indent = source.content[first.start_byte - first.start_point[1] : first.start_byte]
        return [(first.start_byte, trap + (b"; " if indent.strip() else b"\n" + indent))]
    if body.type not in ("block", "statement_block"):  # an arrow function's expression
        return [(body.start_byte, b"(" + trap + b", "), (body.end_byte, b")")]
    if _CONST_FN.match(function.node.text or b""):
        trap = b"if true { panic!() }"  # it may call nothing else
    return [(body.start_byte + 1, trap + b";")]


@lru_cache(maxsize=8)
def _masked(path: str, code: str) -> tuple[Language, str]:
    """Return the language, and the code with spaces in place of comments and `"` in place of strings."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Other, String, is_token_subtype

    language, parts = LANGUAGES[PurePosixPath(path).suffix], []
    for _, kind, text in get_lexer_by_name(language.lexer).get_tokens_unprocessed(code + "\n"):
        if is_token_subtype(kind, Comment) or is_token_subtype(kind, Other):
            parts.append(re.sub(".", " ", text))
        else:
            parts.append('"' * len(text) if is_token_subtype(kind, String) else text)
    masked = "".join(parts)
    return language, masked if len(masked) == len(code) + 1 else ""  # positions would be wrong otherwise


def _conditions(language: Language, bare: str) -> Iterator[tuple[int, int]]:
    """Yield where the whole condition of each `if` starts and ends."""
    end, unsupported = re.compile(language.end), re.compile(language.unsupported)
    for keyword in re.finditer(language.start, bare):
        start, depth, holds_if = keyword.end(), 0, False
        for position in range(start, len(bare)):
            # In Python's `if a if b else c:`, the `else` belongs to the second `if`.
            holds_if = holds_if or (depth == 0 and bool(_IF.match(bare, position)))
            ending = end.match(bare, position) if depth == 0 else None
            if ending and not (holds_if and ending[0] == "else"):
                condition = bare[start:position]
                if condition.strip():
                    yield position - len(condition.lstrip()), start + len(condition.rstrip())
                break
            if depth < 0 or (depth == 0 and unsupported.match(bare, position)):
                break
            if depth == 0 and bare[position] == ";":  # a statement came first, as in `if x := f(); x > 0`
                start = position + 1
            depth += (bare[position] in "([{") - (bare[position] in ")]}")


def _other_number(number: str) -> str:
    """Return the next integer, or twice a fraction, written so that its type stays."""
    return f"{Decimal(number) * 2 or Decimal('1.0'):f}" if "." in number else str(int(number) + 1)


def _line_number(code: str, position: int) -> int:
    return code.count("\n", 0, position) + 1
