"""`python -m p2pnb` is the `p2pnb` command."""

from p2pnb.cli import main

if __name__ == "__main__":
    main()
