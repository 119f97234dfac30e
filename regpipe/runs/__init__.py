"""Running studies into an output folder: safe writing, history and checks."""
