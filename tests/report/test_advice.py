"""Advice about the study file's keys is for the screen, and never for paper."""

import re
from html import unescape

import numpy as np
import pytest

from regpipe.report import naming, outline
from regpipe.report.render.advice import without_advice
from regpipe.report.render.pages import to_draft
from regpipe.report.render.prose import inline
from regpipe.study.schema import StudySpec
from tests.helpers import ROOT, result_of
from tests.report.pages import words

SCHEMA = StudySpec.model_json_schema()
KEYS = "|".join({k for s in (SCHEMA, *SCHEMA["$defs"].values()) for k in s.get("properties", ())})
RNG = np.random.default_rng(1)
X = RNG.uniform(1, 10, 120)
NOISE = RNG.normal(size=120)
DATA = {
    "row": np.arange(1, 121),
    "x": X,
    "site": np.repeat(list("abcdefghijkl"), 10),
    "skewed": np.exp(X / 3 + NOISE / 2),
    "curved": (X - 5) ** 2 + NOISE,
    "spiked": np.r_[60, X[1:] + NOISE[1:]],
    "grouped": X + np.repeat(RNG.normal(0, 4, 12), 10) + NOISE,
    "yes": (X + 2 * NOISE > 5).astype(int),
    "n": RNG.negative_binomial(1, 1 / (1 + X)),
    "rare": RNG.poisson(3 + X) * (RNG.random(120) < 0.6),
}
# Each study, with a remedy that paper must still give in words.
STUDIES = {
    "the log of the response": {"models": ["skewed ~ x"], "standard_errors": "classical"},
    "Try this model with": {"models": ["curved ~ x", "curved ~ 1"], "report": {"detail": 0}},
    "against the source of the data": {"models": ["spiked ~ x"], "id": "row"},
    "A mixed model": {"models": ["grouped ~ x"], "group": "site"},
    "logistic regression": {"models": ["yes ~ x"]},
    "negative binomial model": {"models": ["n ~ x"], "family": "poisson", "responses": ["log"]},
    "a zero-inflated model": {"models": ["rare ~ x"], "family": "poisson"},
    "just counts the rows": {"models": ["curved ~ ."]},
    "over the work budget": {"models": ["n ~ x", "n ~ 1"], "stability": {"budget": 1e-9}},
}


def keys_in(page):
    """List the keys that a page shows, outside the study that its provenance quotes."""
    body = re.sub(r"<pre>.*?</pre>", "", page.partition("<main>")[2], flags=re.DOTALL)
    pattern = rf"<kbd>.*?</kbd>|(?:<code>|`)(?:{KEYS})(?:: [^<`]*|</code>|`)"
    return re.findall(pattern, unescape(body))


@pytest.mark.parametrize("remedy", STUDIES)
def test_paper_gives_the_remedy_in_words_and_the_screen_adds_the_key(tmp_path, remedy):
    report = outline.report(result_of(tmp_path, DATA, **STUDIES[remedy]))
    paper = to_draft(report, paged=True)
    assert keys_in(to_draft(report))
    assert keys_in(paper) == []
    assert remedy in words(paper)
    assert not re.search(r"What to do:</em>\s*</p>|<li>\s*</li>", paper)


def test_no_template_sets_a_key_as_plain_code():
    written = rf'"(?:{KEYS})(?:: [^"]*)?"(?: ~ [^|]*(?:\| \w+)?\))? \| code|line \| code'
    pattern = re.compile(rf"{written}|<code>(?:{KEYS})(?:: |</code>)")
    files = (ROOT / "templates").glob("**/*.j2")
    assert [(f.name, found) for f in files for found in pattern.findall(f.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("html", "left"),
    [
        ("<p>It is 0.5. Write <kbd>a: b. c</kbd>. Then look.</p>", "<p>It is 0.5. Then look.</p>"),
        ("<p>Kept</p><p>For “St. Ann”, use <kbd>id</kbd></p>", "<p>Kept</p><p></p>"),
        ("Kept. In <code>y ~ . - x</code>, write <kbd>id</kbd>.", "Kept."),
        ("<em>Do:</em> this. Or <kbd>id</kbd>.", "<em>Do:</em> this."),
    ],
)
def test_only_the_sentence_with_the_key_goes(html, left):
    assert without_advice(html) == left


def test_a_message_keeps_its_finding_and_its_quoted_columns():
    message = "`tau` is odd. It lacks `body mass`. Write `id: x`."
    assert (
        words(without_advice(inline(naming.inline(message)))) == "tau is odd. It lacks body mass."
    )
