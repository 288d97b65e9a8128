"""What every training run checks, on a sample, before it trusts a table."""

from mlcli.errors import MlcliError
from mlcli.feedback import notify
from mlcli.settings.groups import FileOptions
from mlcli.tables.table import Column, Table
from mlcli.workflows.exploring.answers import Answers
from mlcli.workflows.exploring.finding import Finding
from mlcli.workflows.exploring.leaks import find_leaks
from mlcli.workflows.exploring.repeats import flattering_copies, hashes_if_repeated, repeating_keys
from mlcli.workflows.exploring.stand_ins import find_stand_in

SAMPLE_ROWS = 40_000


def check_training(features: Table, target: Column, *, identifiers: Table, grouped: bool, options: FileOptions) -> None:
    """Stop at a stand-in for gaps in the target; give notice of whatever would flatter the score."""
    stand_in = None if options.no_default_na else find_stand_in(target)
    if stand_in and stand_in.clear:
        raise MlcliError(
            f"In {features.name}, the target {stand_in.describe(target.name)}, so {stand_in.token} looks like a "
            f"stand-in for a gap. Leave those rows out with --na {stand_in.token}, or keep them with --no-default-na."
        )
    for finding in flattery(features, target, identifiers=identifiers, grouped=grouped):
        notify(finding.code, str(finding), routine=False)


def flattery(features: Table, target: Column, *, identifiers: Table, grouped: bool) -> list[Finding]:
    """Leaks, and unless the rows are grouped already, duplicate rows and repeating keys."""
    answers = Answers.sampled(target, SAMPLE_ROWS)
    leaks = find_leaks(features, answers)
    if grouped:
        return leaks
    columns = list(features.columns.values())
    leaking = {name for leak in leaks for name in leak.columns}
    keys = [column for column in [*identifiers.columns.values(), *columns] if column.name not in leaking]
    copies = flattering_copies(features, answers, hashes_if_repeated(columns, len(features)))
    return leaks + copies + repeating_keys(keys, answers)
