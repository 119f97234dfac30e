"""R's formulas and expressions, parsed and evaluated without running any user code."""
