"""The contrast matrices that an R factor may ask for by name."""

from collections.abc import Sequence

import numpy as np

from regpipe.table import Contrasts


def named_contrasts(function: str, levels: Sequence[str]) -> Contrasts | None:
    """Return the matrix that a function such as contr.sum makes, with R's names, if it is known."""
    count, identity = len(levels), np.eye(len(levels))
    ends: Sequence[object] = range(1, count)
    if function == "contr.treatment":
        matrix, ends = identity[:, 1:], levels[1:]
    elif function == "contr.SAS":
        matrix, ends = identity[:, :-1], levels[:-1]
    elif function == "contr.sum":
        matrix = identity[:, :-1] - identity[:, -1:]
    elif function == "contr.helmert":
        matrix = (np.diag(np.arange(count)) - np.triu(np.ones((count, count)), 1))[:, 1:]
    elif function == "contr.poly":
        q, r = np.linalg.qr(np.vander(np.arange(count) - (count - 1) / 2, increasing=True))
        matrix, ends = (q * np.sign(np.diag(r)))[:, 1:], polynomial_names(count)
    else:
        return None
    return tuple((str(end), tuple(s)) for end, s in zip(ends, matrix.T.tolist(), strict=True))


def polynomial_names(count: int) -> list[str]:
    """Name the polynomial contrasts of `count` levels."""
    return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
