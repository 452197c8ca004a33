"""Running a command in this process."""

from click.testing import CliRunner

from ifthen.cli import main


def invoked(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
