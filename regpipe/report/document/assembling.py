"""A document as a `Report`, which then becomes files as a study's does."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from regpipe.errors import InputError, choices, located
from regpipe.report.content import Report, Table
from regpipe.report.document.expanding import Expansion, Request, expand
from regpipe.report.document.offers import Offers, Part, spelt
from regpipe.report.render import placing, sandbox
from regpipe.report.render.images import Picture, as_logo, read_picture
from regpipe.report.render.markdown import Markdown
from regpipe.report.render.markers import MARKER, unmarked
from regpipe.report.render.prose import from_html
from regpipe.study.author_files import image_path, line_of
from regpipe.study.document_file import DocumentFile
from regpipe.study.yaml.document import read_text
from regpipe.text import plain

MOST_PLACED = 500  # Tables and figures.
LONGEST_WORD = 5_000
_BLOCK = re.compile(r"<(?:p|div|ul|ol|h\d|pre|details|figure|rp-table|rp-figure)\b")


def assemble(
    document: DocumentFile, studies: Mapping[str, Offers], reading: Callable[[Path], None]
) -> Report:
    """Return the document's report. `reading` is told of each further file before it is read."""
    return _Assembly(document, studies, reading).finished()


class _Assembly:
    def __init__(
        self, document: DocumentFile, studies: Mapping[str, Offers], reading: Callable[[Path], None]
    ) -> None:
        self.document, self.studies, self.reading = document, studies, reading
        self.sources = {str(document.path): document.body}
        job = partial(expand, str(document.path), document.body, list(studies))
        self.expansion: Expansion = sandbox.limited(document.path, job, self._answer)
        self.markdown = Markdown(self._picture, self._where, self.expansion["values"])
        front = document.front
        papers = (offers.result.study.spec.report.paper for offers in studies.values())
        with located(document.settings.where("logo")):
            logo = self._picture(front.logo) if front.logo else None
        self.report = Report(
            front.title or document.path.stem,
            {},
            author=front.author or "",
            course=front.course or "",
            date=front.date or "",
            paper=front.paper or next(papers, "a4"),
            logo=as_logo(logo),
            layout="regpipe/document.html.j2",
        )
        self.parts: dict[str, tuple[str, str]] = {}  # By marker: for the screen, and for paper.
        self.labels: set[str] = set()
        self.placed: dict[str, set[str]] = {}  # The names of tables and figures, by `_scope`.

    def finished(self) -> Report:
        requests, places = self.expansion["requests"], self.expansion["places"]
        faults, shown = self.markdown.faults, self._shown_markers()
        for marker in sorted(shown, key=lambda marker: requests[marker]["kind"] == "ref"):
            if requests[marker]["kind"] != "ref" or not faults.found:  # It may be to the faulty.
                with faults.at(places[marker]):
                    self.parts[marker] = self._part(requests[marker])
                    if _BLOCK.search(self.parts[marker][0]):
                        self.markdown.blocks.add(marker)
        with located(str(self.document.path)):
            body = self.markdown.text(self.expansion["markdown"], top=2)
        for marker in MARKER.findall(placing.without_captions(body)):
            if marker in requests and requests[marker]["kind"] == "label":
                faults.add(places[marker], "a label belongs in the caption of a table or an image.")
        faults.raise_any()
        front, headings = self.document.front, self.markdown.headings
        entries = (f'<li><a href="#{anchor}">{html}</a></li>' for anchor, html in headings.items())
        self.report.front |= {
            "subtitle": front.subtitle or "",
            "contents": self._filled("".join(entries) if front.contents else "", 1),
            "on_screen": self._filled(body, 0),
            "on_paper": self._filled(body, 1),
        }
        self._refuse_long_words()
        return self.report

    def _refuse_long_words(self) -> None:
        """Printing slows with the square of a word's length."""
        texts = [plain(from_html(self.report.front["on_paper"]))]
        texts += [value for _, value in self.document.front if isinstance(value, str)]
        if max(map(len, " ".join(texts).split(" "))) > LONGEST_WORD:
            raise InputError(
                f"{self.document.path}: it has a word of over {LONGEST_WORD:,} characters."
            )

    def _shown_markers(self) -> list[str]:
        """List the requests that reach the page, in the text or in a caption."""
        requests, shown = self.expansion["requests"], list[str]()
        for marker in MARKER.findall(self.expansion["markdown"]):
            if marker in shown and requests[marker]["kind"] in ("ref", "text"):
                continue
            if marker in shown:
                where = self.expansion["places"][marker]
                raise InputError(f"{where}: this is shown twice. Ask for it again, where it goes.")
            if request := requests.get(marker):
                words = "".join(request["options"].get(key, "") for key in ("caption", "note"))
                shown += [*(m for m in MARKER.findall(words) if m in requests), marker]
        return shown

    def _filled(self, html: str, medium: int) -> Markup:
        for _ in ("the text", "its captions"):
            html = MARKER.sub(lambda found: self.parts.get(found[0], ("", ""))[medium], html)
        return Markup(html)

    def _part(self, request: Request) -> tuple[str, str]:
        kind, name, options = request["kind"], request["name"], dict(request["options"])
        if kind in ("label", "ref"):
            html = self._label(name) if kind == "label" else self._reference(request)
            return html, html
        is_single = kind in ("table", "figure")
        own = ("caption", "note", "label") if is_single else ("without",)
        given = {key: options.pop(key) for key in own if key in options}
        part = self._offers(request).part(kind, name, options)
        ids = self._adopt(part, request, given.get("without", []))
        caption, note = (
            self.markdown.line(given[key]) if key in given else None for key in ("caption", "note")
        )
        label = self._label(str(given["label"])) if "label" in given else ""
        screen, paper = (
            placing.moved(unmarked(html), ids, self._scope(request), caption, note, label)
            for html in (part.on_screen, part.on_paper)
        )
        return screen, paper

    def _adopt(self, part: Part, request: Request, without: Any) -> dict[tuple[str, str], str]:
        """Copy a part's tables and figures into the document, and return their new ids."""
        chosen, scope, ids = self._offers(request).result.chosen, self._scope(request), {}
        left_out = {str(name) for name in (without if isinstance(without, list) else [without])}
        known = []
        for kind, id in placing.placeholders(part.on_screen + part.on_paper):
            item = part.report.tables[id] if kind == "table" else part.report.figures[id]
            name = item.key.removesuffix(f"-{chosen.name}" if chosen else "")
            name = request["name"] if request["kind"] == kind else name
            known.append(name)
            if spelt(name, left_out) in left_out:
                continue
            if len(self.report.tables) + len(self.report.figures) >= MOST_PLACED:
                raise InputError(f"a document can show at most {MOST_PLACED} tables and figures.")
            if isinstance(item, Table):  # What its rows open could be another study's here.
                item = replace(item, targets=())
            stem = "-".join(filter(None, [request["study"], name, request["model"]]))
            ids[kind, id] = self.report.add(replace(item, key=scope + item.key), stem)
            self.placed.setdefault(scope, set()).add(item.key)
        for name in sorted({spelt(name, known) for name in left_out} - set(known)):
            raise InputError(f"it has no table or figure '{name}'. {choices(name, known)}")
        return ids

    def _offers(self, request: Request) -> Offers:
        return self.studies[str(request["study"])].of(request["model"])

    def _scope(self, request: Request) -> str:
        """Return what keeps one candidate's keys apart from another's."""
        chosen = self._offers(request).result.chosen
        return f"{request['study']}/{chosen.name if chosen else ''}/"

    def _label(self, name: str) -> str:
        if name in self.labels:
            raise InputError(f"the label '{name}' is already in use.")
        self.labels.add(name)
        return str(Markup('<rp-label key="/{}">').format(unmarked(name)))

    def _reference(self, request: Request) -> str:
        name = request["name"]
        if request["study"] is None:
            if name not in self.labels:
                raise InputError(f"nothing has the label '{name}'. {choices(name, self.labels)}")
            return str(Markup('<rp-ref key="/{}">').format(unmarked(name)))
        scope, chosen = self._scope(request), self._offers(request).result.chosen
        keys, suffix = self.placed.get(scope, set()), f"-{chosen.name}" if chosen else ""
        placed = {key.removesuffix(suffix): key for key in sorted(keys)}
        if (name := spelt(name, placed)) not in placed:
            raise InputError(f"no '{name}' is placed for this model. {choices(name, placed)}")
        return str(Markup('<rp-ref key="{}">').format(scope + placed[name]))

    def _answer(self, question: str, *about: Any) -> object:
        if question == "results":
            return self.studies[about[0]].of(about[1]).results
        file = self._allowed(self.document.path.parent / about[0])
        if not file.is_file():
            raise InputError(f"there is no file {file} to include.")
        self.sources[str(file)] = read_text(file)
        return str(file), self.sources[str(file)]

    def _picture(self, address: str) -> Picture:
        if (file := image_path(address, self.document.path.parent)) is None:
            raise InputError("a document fetches nothing. Save the image beside it, and name that.")
        return read_picture(self._allowed(file))

    def _allowed(self, file: Path) -> Path:
        self.reading(self.document.project.confine(file))
        return file

    def _where(self, piece: str) -> str:
        """Return the file and line from which a piece of the expanded Markdown came."""
        if marker := MARKER.search(piece):
            return self.expansion["places"].get(marker[0], str(self.document.path))
        lines = ((file, line_of(piece, text)) for file, text in self.sources.items())
        return next((f"{file}:{line}" for file, line in lines if line), str(self.document.path))
