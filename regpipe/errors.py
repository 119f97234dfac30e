"""The errors and warnings that users see. Each says where, what was found and what to do."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from regpipe.frozen import frozen


class RegpipeError(Exception):
    """The run could not finish, through no fault of the study or the data."""

    exit_code = 1


class InputError(RegpipeError):
    """The study, the data or the command line is wrong. Holds every fault found."""

    exit_code = 2

    def __init__(self, *faults: str) -> None:
        super().__init__(*dict.fromkeys(faults))

    @property
    def faults(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        return "\n".join(self.faults)


class ChecksFailed(RegpipeError):
    """A study's checks failed, so its model is not used."""

    exit_code = 3


class Unfittable(RegpipeError):
    """One candidate cannot be fitted. It is listed with this reason, and the rest go on."""


ABOUT_GAPS = ("filled", "dropped rows differ")
# The kinds of warning that put a study's answer itself in doubt, the gravest first.
GRAVE = ("failed rival", "no better than null", "not shown better than null", *ABOUT_GAPS)


@frozen
class StudyWarning:
    """A warning. `kind` and `subject` identify it from one run to the next."""

    kind: str
    text: str
    subject: str | None = None  # A candidate's name or a column's.


class Faults:
    """Collect faults, so that the user sees all of them in one run."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, where: str, message: str) -> None:
        self.found.append(f"{where}: {message}")

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        """Record an `InputError` from the block under `where`, and carry on after it."""
        try:
            yield
        except InputError as error:
            for fault in error.faults:
                self.add(where, fault)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*self.found)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` before each fault of an `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{where}: {fault}" for fault in error.faults)) from None


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Write "a, b and c", cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} {last} {len(words) - most:,} more"
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        raise InputError(f"there is no {what} '{name}'. {suggestion(name, known)}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the nearest choice or, when none is near, all of them."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), folded, n=1)
    if close:
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from {listing(folded.values(), most=20, last='or')}."


def choices(word: str, known: Iterable[str]) -> str:
    """Return sentences that name the nearest of the `known` names, if one is near, and them all."""
    names = list(known)
    nearest = suggestion(word, names) if word else ""
    every = f"The names are {listing(names, most=80)}." if names else "There are none."
    return f"{nearest} {every}" if nearest.startswith("Did") else every
