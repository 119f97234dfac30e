"""Results in a notebook. The HTML is bare, so that it takes the notebook's own style."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from regpipe import formatting
from regpipe.api import text_summary
from regpipe.result import ModelResult
from regpipe.text import printable


def result_text(results: Mapping[str, Any]) -> str:
    table = (
        pd.DataFrame(text_summary.ranking(results)).to_string(index=False)
        if results["best"]
        else ""
    )
    return printable("\n".join([text_summary.heading(results), table, *_notes(results)]))


def result_html(results: Mapping[str, Any]) -> str:
    table = _table(text_summary.ranking(results)) if results["best"] else ""
    return _block(text_summary.heading(results), table, _notes(results))


def model_html(model: ModelResult) -> str:
    rows, standing = model.coefficients, model.standing
    columns = {
        "term": [row.term for row in rows],
        "estimate": [formatting.number(row.estimate, 4) for row in rows],
        "se": [formatting.number(row.se) for row in rows],
        "95% interval": [formatting.interval(row.ci_low, row.ci_high) for row in rows],
        "p": [formatting.p_value(row.p) for row in rows],
    }
    notes = [f"Rank {standing.rank}." if standing.rank else f"Unranked: {standing.reason}"]
    if standing.candidate.was_searched:
        notes.append("A search chose these terms, so their p-values and intervals are optimistic.")
    title = text_summary.named(model.name, standing.candidate.text)
    return _block(title, _table(columns) if rows else "", notes)


def _notes(results: Mapping[str, Any]) -> list[str]:
    return [*text_summary.verdict(results), *(f"Warning: {w['text']}" for w in results["warnings"])]


def _block(title: str, table: str, notes: Sequence[str]) -> str:
    lines = "<br>".join(map(_text, notes))
    # The classes stop a notebook from reading two dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{_text(title)}</b></p>{table}<p>{lines}</p></div>"
    )


def _table(columns: Mapping[str, Sequence[str]]) -> str:
    sides = ["left" if heading in ("model", "term") else "right" for heading in columns]

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(sides, map(_text, cells), strict=True)
        inside = "".join(f'<{tag} style="text-align:{s}">{cell}</{tag}>' for s, cell in pairs)
        return f"<tr>{inside}</tr>"

    body = "".join(row("td", cells) for cells in zip(*columns.values(), strict=True))
    return f"<table><thead>{row('th', list(columns))}</thead><tbody>{body}</tbody></table>"


def _text(text: str) -> str:
    return escape(printable(text))
