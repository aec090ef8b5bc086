"""Writes mined cases as YAML, JSON or JSON Lines, and prints a summary of them."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.translation import N_, t
from evaluator_agent.production.mining import MiningResult
from evaluator_agent.production.mining.cases import UNCONFIRMED
from evaluator_agent.reporting.outline import with_colon, with_commas, with_remark
from evaluator_agent.reporting.wrapping import print_prose
from evaluator_agent.suite.writing import write_cases

_HEADER = N_(
    "# Cases mined from logs. Read each one before you rely on it or share it:\n#   - look for personal details that "
    "were not replaced;\n#   - `expected` is only a proposal: correct it, or write it where there is none;\n#   - "
    "then remove the tag `{tag}`.\n"
)
_PROBLEMS = {"bluff": N_("bluff"), "failure": N_("failure"), "abandoned": N_("abandoned")}


def check_destination(path: Path, sources: list[Path], overwrite: bool) -> None:
    if path.resolve() in {source.resolve() for source in sources}:
        raise EvaluatorError(t("{path} is one of the logs. Give -o another name.", path=path))
    if path.is_dir():
        raise EvaluatorError(
            t("{path} is a folder. Give -o a file, such as {example}.", path=path, example=path / "mined.yaml")
        )
    if path.exists() and not overwrite:
        raise EvaluatorError(
            t("{path} exists, and may hold cases that were confirmed. Name another file, or add --force.", path=path)
        )


def write_mined(cases: list[dict[str, Any]], path: Path) -> None:
    write_cases(cases, path, t(_HEADER, tag=UNCONFIRMED))


def print_mined(console: Console, mined: MiningResult, output: Path) -> None:
    table = Table(t("Intent"), t("Conversations"), t("Cases"), box=None, pad_edge=False)
    for intent in mined.intents:
        table.add_row(printable(intent.name), str(intent.conversations), str(intent.cases))
    console.print(table)
    console.print()
    print_prose(
        console,
        t(
            "Conversations: {conversations}. Duplicates: {duplicates}. With no user message: {silent}. Intents with "
            "no case: {left_out}.",
            conversations=mined.conversations,
            duplicates=mined.duplicates,
            silent=mined.silent,
            left_out=mined.intents_left_out,
        ),
    )
    troubles = with_commas(with_colon(t(_PROBLEMS[problem]), str(count)) for problem, count in mined.troubles.items())
    written = str(len(mined.cases))
    print_prose(
        console,
        t(
            "Cases written to {output}: {cases}.",
            output=output,
            cases=with_remark(written, troubles) if troubles else written,
        ),
    )
    print_prose(
        console,
        t("Read them before you rely on them: expectations are proposals, and a personal detail can slip through."),
    )
