"""Which stored model scores new rows."""

from pathlib import Path

from regpipe.errors import ChecksFailed, InputError, listing
from regpipe.frozen import frozen
from regpipe.planning.scoring import ScoringModel
from regpipe.runs.execute import explained
from regpipe.runs.store import model_file
from regpipe.runs.store.baseline import last_passed
from regpipe.runs.store.history import History, Run, folders_in


@frozen(eq=False)
class Loaded:
    model: ScoringModel
    run: Run | None = None  # None for a model that was saved to a file.
    notes: tuple[str, ...] = ()  # What is amiss with this run, or with later ones.


def is_stored(target: Path) -> bool:
    """Tell an output folder or a saved model from a study file, which may be JSON too."""
    if target.suffix.lower() in (".yaml", ".yml") or not target.is_file():
        return target.is_dir()
    with explained(target), target.open("rb") as file:
        return b'"regpipe_model"' in file.read(64)


def load(target: Path, number: int | None = None) -> Loaded:
    """Return a saved model, a folder's run `number`, or its latest run that passed its checks."""
    with explained(target):
        if target.is_file():
            if number is not None:
                raise InputError(f"{target} is one model, and has no runs to choose from.")
            return Loaded(model_file.from_bytes(target.read_bytes(), str(target)))
        history = History(target)
        if not (numbers := history.numbers()):
            inner = folders_in(target) if target.is_dir() else []
            advice = f"Name one of {listing(inner, 3, 'or')}." if inner else "Run the study first."
            raise InputError(f"there are no runs in {target}. {advice}")
        run, notes = _latest(history, numbers[-1]) if number is None else _named(history, number)
        if model_file.MODEL not in run.record.state:
            raise InputError(
                f"run {run.record.run} in {target} has no model to score with: it ranked none, or "
                "an earlier release made it. Run the study again."
            )
        where = str(run.folder / model_file.MODEL)
        return Loaded(model_file.from_bytes(run.read(model_file.MODEL), where), run, tuple(notes))


def _named(history: History, number: int) -> tuple[Run, list[str]]:
    run = history.numbered(number)
    failed = () if run.accepted else run.record.failed
    return run, [f"Run {number} failed its checks: {listing(failed)}."] if failed else []


def _latest(history: History, newest: int) -> tuple[Run, list[str]]:
    run, damage = last_passed(history, newest)
    if run is None:
        raise ChecksFailed(
            " ".join([f"no run in {history.path.parent} passed its checks.", *damage])
            + " Mend the data and run again, use `regpipe accept`, or name a run with --run."
        )
    later = run.record.run < newest and not damage
    return run, [f"The latest run, {newest}, failed its checks."] if later else damage
