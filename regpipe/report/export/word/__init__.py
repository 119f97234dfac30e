"""A finished page as a Word file. `package.to_docx` is the way in."""
