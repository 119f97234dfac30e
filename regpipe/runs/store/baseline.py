"""Which earlier run a new one is compared with: the last that passed its checks or was accepted."""

from regpipe.frozen import frozen
from regpipe.runs.rerun_checks import COMPARING
from regpipe.runs.store.history import Damaged, History, Run
from regpipe.runs.store.record import Inputs


@frozen
class Baseline:
    run: Run | None
    last: Run | None  # The newest whole run, whether or not it passed.
    lost: bool  # There should be a run to compare with, but it is damaged or gone.
    notes: list[str]


def find_baseline(history: History, inputs: Inputs) -> Baseline:
    """Return the run to compare with. One that only redraws the last run keeps its baseline.

    Otherwise --force, or asking for a PDF, would wipe out what had changed.
    """
    last, notes = history.latest()
    if last is None:
        return Baseline(None, None, bool(notes), notes)
    redrawn = last.record.inputs.same_analysis(inputs) and not last.accepted
    run, damage = last_passed(history, (last.record.baseline or 0) if redrawn else last.record.run)
    lost = run is None and bool(damage or last.record.failed.keys() & COMPARING)
    if run is None and not lost and not redrawn:
        notes.append("No earlier run passed its checks, so this one is compared with none.")
    elif run and not redrawn and run.record.run != last.record.run:
        notes.append(f"This is compared with run {run.record.run}, the last to pass its checks.")
    return Baseline(run, last, lost, notes + damage)


def last_passed(history: History, up_to: int) -> tuple[Run | None, list[str]]:
    """Return the newest whole run that passed or was accepted, and the damage found on the way."""
    damage = list[str]()
    for number in history.newest_first():
        if number > up_to:
            continue
        try:
            run = history.run(number)
            if not run.record.failed or run.accepted:
                return run.verified(), damage
            if run.record.baseline and run.record.failed.keys() & COMPARING:
                # A run in between had the same change, and passed only for want of this check.
                up_to = run.record.baseline
        except Damaged as error:
            damage.append(str(error))
    return None, damage
