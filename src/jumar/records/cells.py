"""Reads a cell, or an unquoted YAML value, as its field's type. An ambiguous one is an error."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from jumar.records.tables import Cell
from jumar.records.values import NUMBER, scalar
from jumar.text import clip

AS_TEXT = 'To mean text, annotate the field so, or put "quotes" inside the cell (which CSV saves as """x""")'

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+", re.ASCII)
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FORMATTED = re.compile(r"[-+(\u2212]?[$€£¥]?\s?-?\d{1,3}(([.,'\u2019\s]\d{3})+|\d*)([.,]\d+)?\s?[%$€£)-]?")
_NUMBER_OR_CODE = re.compile(r"\+\d+|\d+[eE]\d+", re.ASCII)  # such as a telephone's or a part's number
SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NV|NAME\?|NULL!|NUM!|REF!|BEZUG!|VALUE!|WERT!|SPILL!|CALC!)")
# As spreadsheets save TRUE and FALSE in other languages.
_TRUE = "WAHR VRAI VERDADERO VERDADEIRO VERO WAAR SANT SANN SAND TOSI PRAWDA PRAVDA IGAZ DOĞRU ИСТИНА"
_FALSE = "FALSCH FAUX FALSO ONWAAR FALSKT USANN FALSK EPÄTOSI FAŁSZ NEPRAVDA HAMIS YANLIŞ ЛОЖЬ"
_TRANSLATED = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_BOOLEANS = _TRANSLATED | {"TRUE": True, "YES": True, "1": True, "FALSE": False, "NO": False, "0": False}


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "a number"
    BOOLEAN = "TRUE or FALSE"
    LIST = "a JSON list"
    OBJECT = "a JSON object"
    NULL = "null"


@dataclass(frozen=True)
class FieldType:
    """The kinds of value that a field holds. With none, any cell speaks for itself."""

    kinds: frozenset[Kind] = frozenset()
    source: str = ""  # what says so
    has_blank: bool = False  # whether empty text is among its values

    @property
    def values(self) -> frozenset[Kind]:
        return self.kinds - {Kind.NULL}


def kind_of(value: Any) -> Kind:
    match value:
        case None:
            return Kind.NULL
        case bool():
            return Kind.BOOLEAN
        case int() | float():
            return Kind.NUMBER
        case str():
            return Kind.TEXT
    return Kind.LIST if isinstance(value, list) else Kind.OBJECT


def read_cell(cell: str, name: str, type: FieldType, delimiter: str, advice: str = AS_TEXT) -> Any:
    """Return the JSON value that a table's cell holds. Raise ValueError if that is not clear."""
    typed = cell.typed if isinstance(cell, Cell) else cell
    is_text, nullable = type.values == {Kind.TEXT}, Kind.NULL in type.kinds
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"{name} is the spreadsheet's error {cell}")
    if not cell:
        return typed if is_text and (typed or (type.has_blank and not nullable)) else None
    if cell[0] == '"' or (cell[0] in "[{" and not is_text):
        with suppress(json.JSONDecodeError):
            return json.loads(cell)
    if is_text:
        return None if nullable and cell == "null" else typed
    stored_as_text = isinstance(cell, Cell) and cell.is_text and (not type.values or Kind.TEXT in type.kinds)
    if stored_as_text and cell.upper() not in ("TRUE", "FALSE", "NULL"):
        return typed
    # Where semicolons separate the cells, a point may be grouping thousands.
    ambiguous = _ONE_GROUP.fullmatch(cell) and ("," in cell or delimiter == ";")
    if not ambiguous and _DECIMAL_COMMA.fullmatch(cell) and delimiter == ";":
        return float(cell.replace(",", "."))
    if ambiguous or (_FORMATTED.fullmatch(cell) and not cell.isdigit() and not NUMBER.fullmatch(cell)):
        problem = f"{name} is {cell}, which can be read in more than one way"
        raise ValueError(f"{problem}. Write a plain number, such as 1234.5. {advice}")
    if isinstance(cell, Cell) and _NUMBER_OR_CODE.fullmatch(cell) and Kind.NUMBER not in type.kinds:
        return typed
    value = read_word(str(cell), name, type, advice)
    return typed if isinstance(value, str) else value


def read_word(text: str, name: str, type: FieldType, advice: str) -> Any:
    """Return the value of unquoted text. Raise ValueError, with `advice`, if that is not clear."""
    value, shown = scalar(text), clip(text, 80)
    if value is None or type.values == {Kind.TEXT}:
        return value if value is None else text
    if type.values == {Kind.BOOLEAN}:
        value = _BOOLEANS.get(text.upper(), value)
    elif type.values == {Kind.NUMBER}:
        value = int(text) if text.isascii() and text.isdigit() else value
    elif _NUMBER_OR_CODE.fullmatch(text):
        raise ValueError(f"{name} is {shown}, which may be text, or a number to write as {value}. {advice}")
    elif text in _TRANSLATED:
        raise ValueError(
            f"{name} is {text}. If that means {str(_TRANSLATED[text]).upper()}, write so. {advice}"
        )
    if type.values and isinstance(value, str) and Kind.TEXT not in type.kinds:
        allowed = " or ".join(sorted(type.values))
        raise ValueError(f"{name} is {shown}, but by {type.source} it should be {allowed}. {advice}")
    return value
