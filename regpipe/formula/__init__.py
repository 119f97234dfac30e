"""R's formulas and expressions, parsed and evaluated without running any user code."""

from regpipe.formula.compiler import CONSTANTS, Compiler, check, no_column
from regpipe.formula.design import INTERCEPT, Design, Designer, Indicator
from regpipe.formula.expression import (
    ONE,
    Constant,
    Expression,
    Read,
    Scope,
    constant,
    read,
    require_computable,
)
from regpipe.formula.factors import Levels, present
from regpipe.formula.groups import Grouping, RandomEffects, numbered, outermost
from regpipe.formula.operations import Builtin, apply, numbers, recode, value_of
from regpipe.formula.parser import parse
from regpipe.formula.terms import Formula, Term, TermBudget, expand, shallow, sides
