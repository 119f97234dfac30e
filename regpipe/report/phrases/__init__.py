"""The grammar of sentences about effects."""
