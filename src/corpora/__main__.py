"""`python -m corpora` is the `corpora` command."""

from corpora.cli import main

if __name__ == "__main__":
    main(prog_name="corpora")
