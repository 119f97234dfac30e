"""The commands of TeX that formulas may use."""

from regpipe.report.render.mathematics.layout import Kind


def _pairs(text: str) -> dict[str, str]:
    words = text.split()
    return dict(zip(words[::2], words[1::2], strict=True))


_BY_KIND: dict[Kind, dict[str, str]] = {
    "ordinary": _pairs(r"""
        alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ
        iota ι kappa κ lambda λ mu μ nu ν xi ξ pi π rho ρ varrho ϱ sigma σ varsigma ς tau τ
        upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π
        Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω infty ∞ partial ∂ nabla ∇ ell ℓ prime ′ top ⊤
        intercal ⊤ bot ⊥ forall ∀ exists ∃ emptyset ∅ varnothing ∅ neg ¬ ldots … dots … cdots ⋯
        vdots ⋮ ddots ⋱ dagger † degree ° square □ blacksquare ■ vert | Vert ‖ | ‖ backslash \
        % % $ $ & & # # _ _
    """),
    "binary": _pairs("""
        plus + minus − pm ± mp ∓ times × div ÷ cdot ⋅ ast ∗ star ⋆ circ ∘ bullet ∙ cap ∩ cup ∪
        wedge ∧ land ∧ vee ∨ lor ∨ otimes ⊗ oplus ⊕ odot ⊙ setminus ∖
    """),
    "relation": _pairs("""
        equals = lt < gt > le ≤ leq ≤ leqslant ≤ ge ≥ geq ≥ geqslant ≥ ne ≠ neq ≠ ll ≪ gg ≫
        approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ doteq ≐ propto ∝ in ∈ notin ∉ subset ⊂ subseteq ⊆
        supset ⊃ supseteq ⊇ perp ⊥ parallel ∥ mid ∣ to → rightarrow → leftarrow ← gets ←
        leftrightarrow ↔ Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔ implies ⟹ Longrightarrow ⟹
        longrightarrow ⟶ iff ⟺ mapsto ↦ uparrow ↑ downarrow ↓ therefore ∴ because ∵ colon :
    """),
    "open": _pairs("lparen ( lbrack [ { { lbrace { langle ⟨ lfloor ⌊ lceil ⌈ lvert | lVert ‖"),
    "close": _pairs("rparen ) rbrack ] } } rbrace } rangle ⟩ rfloor ⌋ rceil ⌉ rvert | rVert ‖"),
}
SYMBOLS = {name: sign for named in _BY_KIND.values() for name, sign in named.items()}
COMMAND_KINDS = {name: kind for kind, named in _BY_KIND.items() for name in named}
SIGN_KINDS: dict[str, Kind] = {sign: COMMAND_KINDS[name] for name, sign in SYMBOLS.items()}
SIGN_KINDS |= {"|": "ordinary", "‖": "ordinary", ",": "punctuation", ";": "punctuation"}
DELIMITERS = "()[]{}⟨⟩⌊⌋⌈⌉|‖/"

LARGE_OPERATORS = _pairs("sum ∑ prod ∏ int ∫ bigcup ⋃ bigcap ⋂")
WITH_LIMITS = ("lim", "max", "min", "sup", "inf", "argmin", "argmax", "plim")
FUNCTIONS = (
    *WITH_LIMITS, "log", "ln", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin",
    "arccos", "arctan", "det", "dim", "arg", "Pr",
)  # fmt: skip

SPACES = {
    ",": 0.17, ":": 0.22, ";": 0.28, "!": -0.17, " ": 0.25, "\n": 0.25, "quad": 1, "qquad": 2,
    "nonumber": 0, "notag": 0,
}  # fmt: skip
FRACTIONS = ("frac", "dfrac", "tfrac", "binom")
BIG = {"big": 1.2, "Big": 1.8, "bigg": 2.4, "Bigg": 3}  # The heights of brackets, in ems.
FONTS = _pairs("""
    mathrm upright mathsf upright mathtt upright mathit italic mathbf bold boldsymbol bold-italic
    bm bold-italic pmb bold-italic mathbb double-struck mathcal script mathscr script
""")
TEXTS = _pairs("""
    text upright textrm upright textsf upright texttt upright mbox upright textit italic
    textbf bold
""")

_HAT = ((0, 0), (0.5, 0.13), (1, 0))
_TILDE = ((0, 0), (0.12, 0.06), (0.28, 0.08), (0.72, 0), (0.88, 0.02), (1, 0.08))
_ARROW = ((-0.2, 0), (1.1, 0), (0.75, 0.08), (1.1, 0), (0.75, -0.08))
_BRACE = ((0, 0.2), (0.02, 0.1), (0.48, 0.1), (0.5, 0), (0.52, 0.1), (0.98, 0.1), (1, 0.2))
_LINE = ((0, 0), (1, 0))
# Each has a shape, and says whether it spans what is under it.
ACCENTS: dict[str, tuple[tuple[tuple[float, float], ...] | str, bool]] = {
    "hat": (_HAT, False), "widehat": (_HAT, True), "bar": (_LINE, False), "overline": (_LINE, True),
    "tilde": (_TILDE, False), "widetilde": (_TILDE, True), "vec": (_ARROW, False),
    "dot": ("˙", False), "ddot": ("¨", False),
}  # fmt: skip
UNDERLINES = {"underline": _LINE, "underbrace": _BRACE}

# The brackets around each, and how its columns are aligned. "rl" lines up equations.
ENVIRONMENTS = {
    "matrix": ("", "", "c"), "smallmatrix": ("", "", "c"), "pmatrix": ("(", ")", "c"),
    "bmatrix": ("[", "]", "c"), "Bmatrix": ("{", "}", "c"), "vmatrix": ("|", "|", "c"),
    "array": ("", "", "c"), "cases": ("{", "", "l"), "aligned": ("", "", "rl"),
    "align": ("", "", "rl"), "split": ("", "", "rl"), "gathered": ("", "", "rl"),
    "gather": ("", "", "rl"), "equation": ("", "", "rl"),
}  # fmt: skip
