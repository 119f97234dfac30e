import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # The current folder, where a user's random.py would shadow Python's.
    from regpipe.cli import program

    program()
