"""Chooses the candidates of a run, and refuses those that cannot share a process."""

import secrets
from itertools import combinations
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.langgraph_project import code_reference, project_of
from evaluator_agent._util.sources import import_root, imported_files, reference_files
from evaluator_agent._util.translation import joined, t
from evaluator_agent.graph.state import EvaluatorInput
from evaluator_agent.store.runs import Run, RunGroup
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.options import as_names


class SeveralCandidates(EvaluatorError):
    """One call of the graph makes one run. `evaluate` answers this with a call for each candidate."""

    def __init__(self, group: RunGroup, earlier: Run | None) -> None:
        super().__init__(
            t(
                "The suite has the candidates {names}, and one call of the graph runs one. Name it, as in "
                '{{"candidates": NAME}}, or compare them all with evaluate() or the `run` command.',
                names=joined(group.candidates),
            )
        )
        self.group, self.earlier = group, earlier


def only_candidate(suite: Suite, request: EvaluatorInput, earlier: Run | None, *, in_group: bool) -> str | None:
    """The candidate that this call runs, if the suite has any. Raises SeveralCandidates if it has to run more."""
    if earlier and earlier.header.group and not in_group:
        raise SeveralCandidates(earlier.header.group, earlier)
    names = list(dict.fromkeys(as_names(request.get("candidates")))) or list(suite.candidates)
    for name in names:
        if name not in suite.candidates:
            raise EvaluatorError(
                t("The suite has no candidate '{name}'.", name=name) + did_you_mean(name, suite.candidates)
            )
    if len(names) < 2:
        return next(iter(names), None)
    if earlier:
        raise EvaluatorError(t("Run {run} did not compare these candidates. Run without --resume.", run=earlier.id))
    _refuse_clashes({name: suite.candidates[name].agent or request.get("agent") or suite.agent for name in names})
    raise SeveralCandidates(RunGroup(secrets.token_hex(4), names), None)


def _refuse_clashes(agents: dict[str, object]) -> None:
    """A process has one environment, and one module of each name. The second candidate would get the first one's."""
    needs = {name: (_modules(agent), _environment(agent)) for name, agent in agents.items()}
    for one, other in combinations(needs, 2):
        (modules, environment), (other_modules, other_environment) = needs[one], needs[other]
        for module in sorted(modules.keys() & other_modules.keys()):
            if modules[module] != other_modules[module]:
                raise EvaluatorError(
                    t(
                        "The candidates '{one}' and '{other}' each import their own {module}, and Python would give "
                        "both the same one. Rename one, or run each alone with --candidate NAME and give the runs to "
                        "`compare`.",
                        one=one,
                        other=other,
                        module=module,
                    )
                )
        if None not in (environment, other_environment) and environment != other_environment:
            raise EvaluatorError(
                t(
                    "The projects of the candidates '{one}' and '{other}' set different variables. Run each alone "
                    "with --candidate NAME, and give the runs to `compare`.",
                    one=one,
                    other=other,
                )
            )


def _modules(agent: object) -> dict[str, set[Path]]:
    """The user's files that the agent imports, by their path below the folder that they are imported from."""
    modules: dict[str, set[Path]] = {}
    for file in imported_files(reference_files(code_reference(agent))) if isinstance(agent, str) else ():
        modules.setdefault(file.relative_to(import_root(file)).as_posix(), set()).add(file)
    return modules


def _environment(agent: object) -> dict[str, str] | None:
    project = project_of(agent)
    return project.variables() if project else None
