"""A sweep's rows as a table, as CSV and as JSON."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.dispatcher.config import FLAGS, SIZE_KEYS, TRAITS
from lanewise.dispatcher.sweep.expansion import Skipped
from lanewise.dispatcher.sweep.running import Row

VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _record(row: Row) -> dict[str, Any]:
    config = row.config
    return {
        "name": config.name,
        "target": config.gfx_arch,
        **row.outcome._asdict(),
        "cached": row.is_cached,
        "dtype": config.dtype_a,
        **{
            field: getattr(config, field)
            for field in ("layout", "variant", *TRAITS, *FLAGS, *SIZE_KEYS.values())
        },
        "reduction_strategy": config.reduction_strategy if config.variant == "stream_k" else None,
    }


def as_json(rows: Sequence[Row], skipped: Sequence[Skipped]) -> str:
    contents = {
        "version": VERSION,
        "kernels": list(map(_record, rows)),
        "skipped": [s._asdict() for s in skipped],
    }
    return json.dumps(contents, indent=1) + "\n"


def as_csv(rows: Sequence[Row], _: Sequence[Skipped]) -> str:
    def cell(value: Any) -> Any:
        """A spreadsheet would run a message that looks like a formula."""
        is_formula = isinstance(value, str) and (
            value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=")
        )
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    writer = csv.writer(text)
    for number, row in enumerate(rows):
        record = {"version": VERSION} | _record(row)
        if number == 0:
            writer.writerow(record)
        writer.writerow(map(cell, record.values()))
    return text.getvalue()


FORMATS = {".csv": as_csv, ".json": as_json}


def table(rows: Sequence[Row]) -> Iterator[str]:
    """The name comes last, so that a narrow terminal keeps the figures in line."""
    line = "{:7} {:>7} {:>5} {:>5} {:>6} {:>7}  {}".format
    yield line("result", "error", "VGPRs", "SGPRs", "LDS", "scratch", "kernel")
    for config, outcome, _ in rows:
        error = "-" if outcome.error is None else f"{outcome.error:.1e}" if outcome.error else "0"
        counts = outcome.vgprs, outcome.sgprs, outcome.lds_bytes, outcome.scratch_bytes
        yield line(outcome.result, error, *("-" if n is None else n for n in counts), config.name)
        yield from (f"        {text}" for text in outcome.message.splitlines())


def skips(skipped: Sequence[Skipped]) -> list[str]:
    return [f"Skipped {each.configurations}, such as: {each.example}" for each in skipped]


def summary(rows: Sequence[Row], skipped: Sequence[Skipped]) -> Iterator[str]:
    yield from skips(skipped)
    results = Counter(row.outcome.result for row in rows)
    counts = ", ".join(f"{count} {result}" for result, count in sorted(results.items())) or "none finished"
    yield f"{counts}; {sum(row.is_cached for row in rows)} from the cache."
