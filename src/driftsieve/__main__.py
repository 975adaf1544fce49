"""`python -m driftsieve`."""

from driftsieve.cli import main

if __name__ == "__main__":
    main()
