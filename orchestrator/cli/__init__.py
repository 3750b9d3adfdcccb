"""Parse, call, print. Commands import the rest inside their functions, so that `--help` stays quick."""
