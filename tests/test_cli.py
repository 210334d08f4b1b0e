import subprocess
import sys

import pytest

from fastml.cli import main


@pytest.fixture
def run(capsys):
    """The exit code, output and error output of a command."""

    def command(*arguments):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return command


def test_demo(run):
    code, output, _ = run("demo")
    assert code == 0
    assert "SalePrice = 13.6062 * YearBuilt + 101.466 * GrLivArea - 0.465627" in output
    assert "34,959.077\nDescent stopped far" in output
    assert "29,420.967" in output
    assert "if width <= height:" in output


def test_regress_that_converges(run, saved, tmp_path):
    path = saved("x\x1b;y\n" + "".join(f"{i};{5 - 2 * i},5\n" for i in range(-5, 3)))
    options = "--target", "Y", "--columns", "x\x1b", "--test", 0.25, "--alpha", 0.05
    code, output, _ = run("regress", path, *options, "--plot", tmp_path / "fit.png")
    assert (code, output.splitlines()[0]) == (0, "y = -2 * x\\x1b + 5.5")
    assert "far from" not in output
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--columns YearBilt", "Near matches: 'YearBuilt'"),
        ("--columns LotFrontage", "Data row 8, column 'LotFrontage': 'NA' is missing"),
        ("--columns GrLivArea --alpha 1", "largest stable alpha"),
        ("--columns GrLivArea --test 2", "--test"),
        ("--columns GrLivArea --encoding utf-16", "--encoding="),
        ("--columns GrLivArea --plot no/such/folder.png", "no/such/folder.png"),
        ("--columns saleprice", "holds the target"),
        ("", "Missing option '--columns'"),
    ],
)
def test_a_mistake_is_one_line(run, houses, options, message):
    code, _, error = run("regress", houses, "--target", "SalePrice", *options.split())
    assert (code > 0, error.count("\n")) == (True, 1)
    assert message in error


def test_help_loads_nothing_heavy():
    script = "import sys, fastml.cli; fastml.cli.main(['--help']); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("False\n")
