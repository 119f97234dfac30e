"""The study's `checks`. Each that fails gives one line, under its key."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from regpipe.errors import suggestion
from regpipe.formatting import brief
from regpipe.study.rerun_keys import Checks

if TYPE_CHECKING:
    from regpipe.runs.changes.compare import Changes

# The checks that judge a run against an earlier one.
COMPARING = ("winner", "max_new_rmse", "max_new_error_ratio", "changes")
# A check's key, the block of runs/checks.txt.j2 that says why it failed, and that block's `value`.
Failure: TypeAlias = tuple[str, str, object]


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def too_old(checks: Checks, newest: datetime | None) -> dict[str, str]:
    """Return the failure of `max_age`, if any. It alone can begin while nothing changes."""
    limit = checks.max_age
    if limit is None:
        return {}
    if newest is None:
        return {"max_age": f"{limit.column} has no dates."}
    # A date with no time of day stands for the whole of that day.
    whole_day = newest.time() == datetime.min.time()
    if (now() - newest) / timedelta(days=1) - whole_day <= limit.days:
        return {}
    days = "1 day" if limit.days == 1 else f"{brief(limit.days)} days"
    return {"max_age": f"the newest {limit.column} is {newest:%Y-%m-%d}, more than {days} ago."}


def without_baseline(checks: Checks) -> dict[str, str]:
    """Return a failure for each check that needs an earlier run, for when that run is lost."""
    reason = "this cannot be judged: the run to compare with is damaged or gone."
    return {key: reason for key in COMPARING if getattr(checks, key) is not None}


def failures(
    checks: Checks, results: Mapping[str, Any], changes: "Changes | None"
) -> dict[str, str]:
    from regpipe.templating import plain_text  # A run that is skipped needs no Jinja.

    data = results["data"]
    model = next((m for m in results["models"] if m["name"] == results["chosen"]), None)
    found = [*_on_rows(checks, data), *_on_model(checks, model, results["assumptions"])]
    shared = {"checks": checks, "data": data, "model": model, "changes": changes}
    reasons: dict[str, list[str]] = {}
    for key, block, value in [*found, *(_on_changes(checks, changes) if changes else ())]:
        reason = plain_text(["runs/checks.txt.j2"], block, shared | {"value": value})
        reasons.setdefault(key, []).append(reason.rstrip("."))
    return {key: f"{'; '.join(parts)}." for key, parts in reasons.items()}


def _on_rows(checks: Checks, data: Mapping[str, Any]) -> Iterator[Failure]:
    if checks.min_rows and data["rows_used"] < checks.min_rows:
        yield "min_rows", "min_rows", None
    if limit := checks.max_rows_dropped:
        dropped, offered = data["rows_incomplete"], data["rows_read"] - data["rows_filtered_out"]
        if (100 * dropped / offered if limit.endswith("%") else dropped) > float(limit.rstrip("%")):
            yield "max_rows_dropped", "max_rows_dropped", None


def _on_model(checks: Checks, model: Any, assumptions: list[Any]) -> Iterator[Failure]:
    if model is None:
        keys = ("min_adj_r2", "signs", "assumptions")
        yield from ((k, "no_model", None) for k in keys if getattr(checks, k) not in (None, {}, ()))
        return
    r2 = model.get("adj_r2_original")
    if checks.min_adj_r2 is not None and (r2 is None or r2 < checks.min_adj_r2):
        yield "min_adj_r2", "min_adj_r2", r2
    terms = [row["term"] for row in model["coefficients"]]
    estimates = {_bare(row["term"]): row["estimate"] for row in model["coefficients"]}
    for term, sign in checks.signs.items():
        estimate = estimates.get(_bare(term))
        if _bare(term) not in estimates:
            yield "signs", "no_coefficient", (term, suggestion(term, terms))
        elif estimate is None or not (estimate > 0 if sign == "positive" else estimate < 0):
            yield "signs", "wrong_sign", (term, estimate)
    verdicts = {verdict["name"]: verdict for verdict in assumptions}
    for name in checks.assumptions:
        if name not in verdicts:
            yield "assumptions", "not_checked", name
        elif verdicts[name]["level"] in ("problem", "untested"):
            yield "assumptions", "assumption", verdicts[name]


def _on_changes(checks: Checks, changes: "Changes") -> Iterator[Failure]:
    winner, score = changes.winner, changes.score
    if winner.changed and checks.winner and (checks.winner == "unchanged" or not winner.close):
        yield "winner", "winner", None
    for key in ("max_new_rmse", "max_new_error_ratio"):
        limit = getattr(checks, key)
        if limit is None or score is None:
            continue
        if isinstance(score, str):
            yield key, "no_score", None
        elif (error := score.rmse if key == "max_new_rmse" else score.error_ratio) is None:
            yield key, "no_usual_error", None
        elif error > limit:
            yield key, key, error
    if checks.changes and changes.flags:
        yield "changes", "changes", None


def _bare(term: str) -> str:
    return term.replace(" ", "").replace("`", "")
