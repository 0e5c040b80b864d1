"""`regretless compare`"""

import json
from pathlib import Path

from regretless.cli.parser import CommandParser
from regretless.cli.workers import parse_with_worker_options


def run_command(parser: CommandParser) -> None:
    parser.description = f"{parser.description} An interrupted sweep continues."
    parser.add_positional("spec", "SPEC.toml", "The learners, environments and seeds.")
    parser.add_option("--out", "DIRECTORY", "The output directory; by default SPEC-results.")
    parser.add_option("--json", "", "Print the summary as JSON.", bool)
    arguments = parse_with_worker_options(parser)

    from regretless.cli import printing
    from regretless.reports.formatting import Section
    from regretless.sweeps.spec_file import run_spec_file

    spec_path = Path(arguments["spec"])
    output_directory = Path(arguments.get("out", f"{spec_path.stem}-results"))
    printing.announce_compiling()
    with printing.progress_bar("runs") as report_progress:
        sweep = run_spec_file(
            spec_path,
            output_directory,
            arguments["workers"],
            arguments["scheduler"],
            report_progress,
        )
    run_count = len(sweep.table["seed"])
    if "json" in arguments:
        rows = [dict(zip(sweep.summary, row)) for row in zip(*sweep.summary.values())]
        rows = [{key: item if item == item else None for key, item in row.items()} for row in rows]
        print(json.dumps({"runs": run_count, "reused": sweep.reused, "summary": rows}, indent=2))
        return
    header = ["learner", "mean regret", "95% interval"]
    sections = [Section(label, rows, header) for label, rows in sweep.format_rankings().items()]
    title = f"{run_count:,} runs" + f", {sweep.reused:,} of them finished earlier" * bool(
        sweep.reused
    )
    printing.print_sections(title, sections, [f"Tables and the plot are in {output_directory}."])
