"""`regretless inspect`"""

from regretless.cli import printing
from regretless.cli.parser import CommandParser
from regretless.pipeline import Job
from regretless.pipeline.inspection import describe_job


def run_command(parser: CommandParser) -> None:
    parser.add_positional("state", "STATE", "A state file.")
    parser.add_option("--json", "", "Print the description as JSON.", bool)
    arguments = parser.parse_arguments()
    printing.announce_compiling()
    description = describe_job(Job.load(arguments["state"]))
    if "json" in arguments:
        printing.print_json(description)
    else:
        printing.print_description(arguments["state"], description)
