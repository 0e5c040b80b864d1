"""`regretless reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING

from regretless.cli.parser import CommandParser
from regretless.cli.workers import parse_with_worker_options

if TYPE_CHECKING:
    from regretless.experiments.findings import Experiment, Findings


def run_command(parser: CommandParser) -> None:
    parser.add_positional("names", "NAME", "The experiments to run; by default all.", "*")
    out_help = "Where to write the figures, tables and page; by default `reproduced`."
    parser.add_option("--out", "DIRECTORY", out_help)
    parser.add_option("--list", "", "List the experiments, and run none.", bool)
    arguments = parse_with_worker_options(parser)

    from regretless.cli import printing
    from regretless.experiments.reproducing import load_experiments, reproduce

    if "list" in arguments:
        for name, experiment in load_experiments().items():
            print(f"{name:18}{experiment.title}")
        return

    def print_verdicts(experiment: Experiment, findings: Findings) -> None:
        failed = [claim for claim in findings.claims if not claim.holds]
        count = len(findings.claims)
        print(f"{experiment.name:18}{count - len(failed)} of {count} claims hold", flush=True)
        for claim in failed:
            print(f"{'':18}fails: {claim.text}")

    printing.announce_compiling()
    output_directory = arguments.get("out", "reproduced")
    reproduce(
        output_directory,
        arguments["names"],
        workers=arguments["workers"],
        scheduler=arguments["scheduler"],
        progress=print_verdicts,
    )
    print(f"Open {Path(output_directory, 'index.html')} for the figures and measurements.")
