"""The study's `checks`. Each that fails gives one line, under its key."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from regpipe.errors import listing, suggestion
from regpipe.formatting import brief, counted, fixed, number, percent
from regpipe.study.rerun_keys import Checks

if TYPE_CHECKING:
    from regpipe.runs.changes.compare import Changes

# The checks that judge a run against an earlier one.
COMPARING = ("winner", "max_new_rmse", "max_new_error_ratio", "changes")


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
    found = [*_on_rows(checks, results["data"]), *_on_model(checks, results)]
    reasons: dict[str, list[str]] = {}
    for key, reason in [*found, *(_on_changes(checks, changes) if changes else ())]:
        reasons.setdefault(key, []).append(reason.rstrip("."))
    return {key: f"{'; '.join(parts)}." for key, parts in reasons.items()}


def _on_rows(checks: Checks, data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if checks.min_rows and data["rows_used"] < checks.min_rows:
        yield "min_rows", f"{counted(data['rows_used'], 'row')} used, of {checks.min_rows:,} needed"
    if limit := checks.max_rows_dropped:
        dropped, offered = data["rows_incomplete"], data["rows_read"] - data["rows_filtered_out"]
        if (100 * dropped / offered if limit.endswith("%") else dropped) > float(limit.rstrip("%")):
            cost = f"{counted(dropped, 'row')} ({percent(dropped / offered, 1)})"
            yield "max_rows_dropped", f"gaps cost {cost}, and the limit is {limit}"


def _on_model(checks: Checks, results: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    model = next((m for m in results["models"] if m["name"] == results["chosen"]), None)
    if model is None:
        keys = ("min_adj_r2", "signs", "assumptions")
        asked = [key for key in keys if getattr(checks, key) not in (None, {}, ())]
        yield from ((key, "no candidate is ranked, so there is no model to check") for key in asked)
        return
    name, r2 = f"“{model['name']}”", model.get("adj_r2_original")
    if checks.min_adj_r2 is not None and (r2 is None or r2 < checks.min_adj_r2):
        found = "undefined, so it is not at least" if r2 is None else f"{fixed(r2, 4)}, below"
        yield "min_adj_r2", f"the adjusted R² of {name} is {found} {brief(checks.min_adj_r2, 6)}"
    estimates = {_bare(row["term"]): row["estimate"] for row in model["coefficients"]}
    for term, sign in checks.signs.items():
        estimate = estimates.get(_bare(term))
        if _bare(term) not in estimates:
            hint = suggestion(term, [row["term"] for row in model["coefficients"]])
            yield "signs", f"{name} has no coefficient '{term}'. {hint}"
        elif estimate is None or not (estimate > 0 if sign == "positive" else estimate < 0):
            value = "aliased" if estimate is None else number(estimate)
            yield "signs", f"{term} should be {sign}, but in {name} it is {value}"
    verdicts = {verdict["name"]: verdict for verdict in results["assumptions"]}
    for assumption in checks.assumptions:
        if assumption not in verdicts:
            yield "assumptions", f"{assumption} is not checked for a model such as {name}"
        elif verdicts[assumption]["level"] in ("problem", "untested"):
            yield "assumptions", f"{assumption}: {verdicts[assumption]['reason']}"


def _on_changes(checks: Checks, changes: "Changes") -> Iterator[tuple[str, str]]:
    winner, score = changes.winner, changes.score
    if winner.changed and checks.winner and (checks.winner == "unchanged" or not winner.close):
        yield "winner", winner.text
    for key in ("max_new_rmse", "max_new_error_ratio"):
        limit = getattr(checks, key)
        if limit is None or score is None:
            continue
        if isinstance(score, str):
            yield key, f"this cannot be judged: {score}"
        elif key == "max_new_rmse":
            if score.rmse > limit:
                found = f"the last model's error on the new rows is {number(score.rmse)}"
                yield key, f"{found}, above {brief(limit)}"
        elif not score.expected:
            yield key, "this cannot be judged: the last model has no leave-one-out error"
        elif (ratio := score.rmse / score.expected) > limit:
            found = f"the last model's error on the new rows is {fixed(ratio)} times its usual one"
            yield key, f"{found}, above {brief(limit)}"
    if checks.changes and changes.flags:
        topics = dict.fromkeys(finding.topic.lower() for finding in changes.flags)
        yield (
            "changes",
            f"since run {changes.since.run}, there are changes to look at in {listing(topics)}",
        )


def _bare(term: str) -> str:
    return term.replace(" ", "").replace("`", "")
