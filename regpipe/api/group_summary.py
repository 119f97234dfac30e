"""The summary across groups in a few lines, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import Any

from regpipe.api.text_summary import named, row_count
from regpipe.errors import listing
from regpipe.formatting import counted

MOST_ROWS = 20


def heading(summary: Mapping[str, Any]) -> str:
    rows = row_count(summary["data"]["rows_used"], summary["data"]["rows_read"])
    groups = counted(len(summary["groups"]), "group")
    return f"{summary['title'] or summary['study']}, by {summary['by']} ({groups}, {rows})"


def table(summary: Mapping[str, Any]) -> list[list[str]]:
    """Write a row of headings and one for each group, or nothing if the groups are many."""
    rows = [
        [g["name"], f"{g['rows_used'] or g['rows_read']:,}", g["chosen"] or "", g["status"].lower()]
        for g in summary["groups"]
    ]
    return [["group", "rows", "chosen", "status"], *rows] if len(rows) <= MOST_ROWS else []


def verdict(summary: Mapping[str, Any]) -> list[str]:
    lines = [
        f"Chosen in {counted(own['groups'], 'group')}: {named(own['name'], own['formula'])}"
        for own in summary["winners"][:3]
    ]
    across = summary["across"]
    if across and (tested := [term for term in across["coefficients"] if term["p"] is not None]):
        differing = listing(term["term"] for term in tested if term["differ"])
        lines.append(f"Coefficients of {across['model']} shown to differ: {differing or 'none'}")
    if doubted := [group["name"] for group in summary["groups"] if group["doubts"]]:
        lines.append(f"With doubts about the model: {listing(doubted)}")
    pages = [group["page"] or "" for group in summary["groups"]]
    if len(pages) > MOST_ROWS and any(page.endswith(".json") for page in pages):
        lines.append("For a group's own report, write `report: {groups: [NAME]}`, or `all`.")
    return lines
