"""`python -m fastreg` is the `fastreg` command."""

from fastreg.cli.main import main

if __name__ == "__main__":
    main()
