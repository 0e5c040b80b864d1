"""The command line, in this process and in new ones."""

import base64
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from markets import generate_prices, run_cli

import regretless as rg
from regretless.cli import COMMAND_SUMMARIES
from regretless.cli.parser import CommandParser
from regretless.jobs import JOB_CLASSES
from regretless.tables import open_table


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def list_imports(*arguments):
    process = run_python("-X", "importtime", "-m", "regretless", *map(str, arguments))
    assert process.returncode == 0, process.stderr[-500:]
    return set(re.findall(r"\| +([\w.]+)$", process.stderr, re.MULTILINE))


def test_commands_import_only_what_they_need(tmp_path):
    assert not {"numpy", "numba", "rich", "scipy", "pyarrow"} & list_imports("--help")
    generate_prices().to_csv(path := tmp_path / "prices.csv")
    run_python("-m", "regretless", "portfolio", path)  # It fills the cache.
    heavy = {"pandas", "matplotlib", "jinja2", "numba", "clarabel", "rich", "filelock"}
    assert not heavy & list_imports("portfolio", path)


def test_help_lists_the_commands_and_version_answers(capsys):
    assert {"demo", *JOB_CLASSES} <= set(run_cli(capsys, "--help")[1].split())
    assert re.fullmatch(r"regretless \d\S+\n", run_cli(capsys, "--version")[1])


@pytest.mark.parametrize("command", COMMAND_SUMMARIES)
def test_each_command_has_help(capsys, command):
    status, printed = run_cli(capsys, command, "--help")
    assert status == 0 and printed.startswith(f"usage: regretless {command} ")
    assert "%%" not in printed


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "usage: regretless COMMAND"),
        ("portfolo", "Did you mean 'portfolio'?"),
        ("portfolio", "required: FILE"),
        ("portfolio a.csv --meth eg", "Did you mean '--method'?"),
        ("portfolio a.csv --fee high", "--fee: invalid float value: 'high'"),
        ("portfolio a.csv --out --json", "--out needs a value"),
        ("portfolio a.csv --out", "--out needs a value"),
        ("portfolio a.csv -x", "arguments: -x"),
        ("inspect a.state b.state", "arguments: b.state"),
        ("reproduce --workers 0", "--workers must be at least 1"),
    ],
)
def test_usage_errors_exit_with_two(capsys, command_line, expected_message):
    status, error = run_cli(capsys, *command_line.split())
    assert status == 2 and expected_message in error


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("--rate 0 a b", {"rate": 0.0, "files": ["a", "b"]}),
        ("a --rate=-1e-3 b --json", {"rate": -0.001, "json": True, "files": ["a", "b"]}),
        ("- --rate -1e-3", {"rate": -0.001, "files": ["-"]}),
        ("a --name -1,1 --name=x=y --name -", {"name": ["-1,1", "x=y", "-"], "files": ["a"]}),
        ("--json -- --rate -b", {"json": True, "files": ["--rate", "-b"]}),
    ],
)
def test_option_spellings(command_line, expected):
    parser = CommandParser("program", "", command_line.split())
    parser.add_positional("files", "FILE", "", "+")
    parser.add_option("--rate", "R", "", float)
    parser.add_option("--name", "NAME", "", is_repeatable=True)
    parser.add_option("--json", "", "", bool)
    assert parser.parse_arguments() == expected


@pytest.mark.parametrize("arguments", [["--help"], ["demo", "--help"]])
def test_a_closed_pipe_prints_no_traceback(arguments):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:
        command = [sys.executable, "-m", "regretless", *arguments]
        process = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert process.stderr == b""


def test_the_demo_prints_the_known_figures_and_saves_a_plot(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run_cli(capsys, "demo")[1]
    assert {"27.013", "28.731", "27.075", "250.597", "2.2252"} <= set(printed.split())
    assert (tmp_path / "regretless-demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_json_and_the_output_agree(capsys, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    options = "--input", "relatives", "--method", "eg", "--json", "--out", out
    figures = run_cli(capsys, "portfolio", rg.samples.nyse(), *options)[1]
    table = open_table(out)
    assert figures["wealth"] == pytest.approx(27.095, abs=5e-4) and figures["rounds"] == len(table)
    assert table.columns == ["row", "wealth", *figures["next"]]
    assert table.read().numbers(["wealth"])[-1, 0] == figures["wealth"]


def test_standard_input_in_a_new_process_continues_a_state(tmp_path):
    state = tmp_path / "state"
    rg.portfolio(generate_prices()[:30], fee=0.001, hint="random", state=state)
    process = run_python(
        "-m", "regretless", "portfolio", "-", "--state", state, input=generate_prices().to_csv()
    )
    assert "30 new rows" in process.stdout
    expected = rg.portfolio(generate_prices(), fee=0.001, hint="random")
    assert rg.load(state).run(generate_prices()).figures == expected.figures


def test_bad_input_exits_with_two_and_a_message(capsys, tmp_path):
    status, error = run_cli(capsys, "portfolio", tmp_path / "absent.csv")
    assert status == 2 and error.startswith("Error: Cannot read")


def test_text_stays_text(capsys, tmp_path):
    names = ["<script>", "=1+1", "$a_$", "[red]x[/b]", "_b\x1b[2J", "株"]
    generate_prices(names=names).to_csv(path := tmp_path / "prices.csv")
    page, out = tmp_path / "report.html", tmp_path / "out.csv"
    printed = run_cli(capsys, "portfolio", path, "--report", page, "--out", out)[1]
    assert all(name in printed for name in names[:4]) and "\x1b" not in printed
    assert "'=1+1" in pd.read_csv(out).columns
    html = page.read_text("utf-8")
    assert (
        "<script" not in html and "&lt;script&gt;" in html and "http" not in html.split("<body")[1]
    )
    images = [base64.b64decode(code) for code in re.findall(r'base64,([^"]+)"', html)]
    texts = [set(ElementTree.fromstring(image).itertext()) for image in images]
    assert len(texts) == 6  # Each of three charts has a narrow and a wide layout.
    for weight_chart in texts[4:]:
        assert {*names[:4], "株"} <= {text.lstrip("\u200b") for text in weight_chart}


def test_each_name_keeps_its_own_weight():
    result = rg.portfolio({"z": [10, 10, 10], "a": [10, 20, 40], "m": [10, 5, 5]}, "hold")
    assert result.next == pytest.approx({"z": 1 / 5.5, "a": 4 / 5.5, "m": 0.5 / 5.5})
    drawn = {name: values[-1] for name, values in result.get_charts()[2].series.items()}
    assert drawn == pytest.approx({"z": 1 / 3.5, "a": 2 / 3.5, "m": 0.5 / 3.5})
    assert re.search(r"z +0.1818\s+a +0.7273\s+m +0.0909", repr(result))


def test_an_option_that_takes_one_value_cannot_be_repeated(capsys):
    arguments = "blend", rg.samples.trump_approval(), "--method", "boa", "--method", "mlpol"
    status, error = run_cli(capsys, *arguments)
    assert status == 2 and "--method was given 2 times (boa, mlpol)" in error


@pytest.mark.parametrize("name", ["other.csv", "model"])
def test_a_report_does_not_overwrite_a_table_or_a_state(capsys, tmp_path, name):
    generate_prices().to_csv(path := tmp_path / "prices.csv")
    generate_prices().to_csv(tmp_path / "other.csv")
    rg.Portfolio().save(tmp_path / "model")
    content = (tmp_path / name).read_bytes()
    status, error = run_cli(capsys, "portfolio", path, "--report", tmp_path / name)
    assert status == 2 and "ends in .html" in error
    assert (tmp_path / name).read_bytes() == content
