"""Results in a notebook. The HTML is bare, so that it takes the notebook's own style."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from regpipe import formatting
from regpipe.api import text_summary
from regpipe.models import GroupEffects
from regpipe.result import ModelResult
from regpipe.templating import base_environment, load_shipped
from regpipe.text import printable


def result_text(results: Mapping[str, Any]) -> str:
    ranking = pd.DataFrame(text_summary.ranking(results))
    table = ranking.to_string(index=False) if results["best"] else ""
    return printable("\n".join([text_summary.heading(results), table, *_notes(results)]))


def result_html(results: Mapping[str, Any]) -> str:
    columns = text_summary.ranking(results) if results["best"] else {}
    return _html(text_summary.heading(results), columns, _notes(results))


def model_html(model: ModelResult) -> str:
    rows, standing = model.coefficients, model.standing
    interval = f"{formatting.level(model.fit.model.level)} interval" if model.fit else ""
    columns = {
        "term": [row.term for row in rows],
        "estimate": [formatting.number(row.estimate, 4) for row in rows],
        "se": [formatting.number(row.se) for row in rows],
        interval: [formatting.interval(row.ci_low, row.ci_high) for row in rows],
        "p": [formatting.p_value(row.p) for row in rows],
    }
    notes = [f"Rank {standing.rank}." if standing.rank else f"Unranked: {standing.reason}"]
    if isinstance(model.fit, GroupEffects):
        notes.append(text_summary.spreads(map(asdict, model.fit.components())))
    if standing.candidate.was_searched:
        notes.append("A search chose these terms, so their p-values and intervals are optimistic.")
    title = text_summary.named(model.name, standing.candidate.text)
    return _html(title, columns if rows else {}, notes)


def _notes(results: Mapping[str, Any]) -> list[str]:
    return [*text_summary.verdict(results), *(f"Warning: {w['text']}" for w in results["warnings"])]


def _html(title: str, columns: Mapping[str, Sequence[str]], notes: Sequence[str]) -> str:
    environment = load_shipped(base_environment(autoescape=True))
    template = environment.get_template("regpipe/notebook.html.j2")
    rows = zip(*columns.values(), strict=True)
    return printable(template.render(title=title, headings=list(columns), rows=rows, notes=notes))
