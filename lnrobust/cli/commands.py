"""The list of commands."""

from typer import Typer

from lnrobust.cli import audits, models, studies

app = Typer(
    help="Label noise in medical image classification: measure what it costs, find it, and train in spite of it.",
    epilog="Exit status: 0 all done, 1 some cells failed, 2 bad input, 128 + the signal when stopped.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (studies.new, studies.run, studies.status, studies.report, studies.ui, studies.tune):
    app.command()(command)
app.command("list")(studies.list_components)
for job in (audits.audit, audits.blind, audits.readings, models.train, models.predict):
    app.command()(job)
