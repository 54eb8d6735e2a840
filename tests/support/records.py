"""Writes records in the format that a file's name asks for."""

import csv
import gzip
import io
import json

import openpyxl
import yaml


def write_records(path, records, *, windows=False):
    suffix = path.name.removesuffix(".gz").rpartition(".")[2]
    if suffix in ("csv", "tsv"):
        text = _table([_flat(record) for record in records], "," if suffix == "csv" else "\t")
    elif suffix == "yaml":
        text = yaml.safe_dump(records, sort_keys=False)
    elif suffix == "json":
        text = json.dumps(records, indent=1, ensure_ascii=False)
    else:
        text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    content = ("\ufeff" + text.replace("\n", "\r\n") if windows else text).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_workbook(path, *sheets, merged=(), formats=None):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save(path)
    return path


def _flat(record):
    nested = {key: value for key, value in record.items() if isinstance(value, dict)}
    cells = {f"{key}.{name}": json.dumps(value) for key in nested for name, value in nested[key].items()}
    return {key: value for key, value in record.items() if key not in nested} | cells


def _table(rows, delimiter):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
