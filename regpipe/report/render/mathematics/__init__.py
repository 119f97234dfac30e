"""TeX's mathematics. WeasyPrint has no MathML, so one drawing serves the page and the PDF."""
