"""A study with `by`: one run for each group, and a summary across them."""
