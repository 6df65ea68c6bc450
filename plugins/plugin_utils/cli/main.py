"""Parses the command line."""

import argparse
import sys

from . import check, list_bugs


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="crashloop",
        description="Reads bug files. To run one: ansible-playbook crashloop.lab.repro -e bug=ID",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in {"list": list_bugs, "check": check}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
