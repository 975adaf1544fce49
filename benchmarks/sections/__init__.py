"""The sections of `everything.py`. Each prints tables and notes its targets."""
