"""Users' text on a terminal, which would obey a control character rather than show it."""

import argparse
import sys
from typing import IO, NoReturn


def escaped(text: str) -> str:
    """Spells each character that cannot be printed as ``repr`` does."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def for_stream(text: str, stream: IO[str] | None) -> str:
    """Escapes the text for a terminal. A file or a pipe gets the text as it is."""
    return escaped(text) if stream is not None and stream.isatty() else text


def displayed(name: object) -> str:
    """Prepares the name of a node, a type or a file for standard output."""
    return for_stream(str(name), sys.stdout)


class Parser(argparse.ArgumentParser):
    """Its errors repeat the command line, where a shell may have put the names of any files."""

    def error(self, message: str) -> NoReturn:
        super().error(for_stream(message, sys.stderr))
