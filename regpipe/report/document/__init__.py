"""Documents: Markdown with Jinja, which places the results of studies among the author's words."""
