"""`modelprofile completion`."""

from argparse import Namespace

from argcomplete.shell_integration import shellcode

from .errors import Exit


def execute(options: Namespace) -> Exit:
    print(shellcode(["modelprofile", "kubectl-modelprofile"], shell=options.shell))
    return Exit.DONE
