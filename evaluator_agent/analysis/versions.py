"""What changed between two versions of a suite."""

from evaluator_agent._util.formatting import listed
from evaluator_agent.analysis.fingerprints import Provenance, case_digest, differing, setting_digests
from evaluator_agent.analysis.gate_report import SuiteVersion
from evaluator_agent.suite.model import Case, Suite

Edition = tuple[Suite, Provenance]

_LABELS = ("set", "name", "scenario", "difficulty", "ability_tags", "source")


def next_version(old: Edition, new: Edition, version: int, run_id: str, started: str) -> SuiteVersion | None:
    """None if nothing changed but the agent, the judge or what an option can set."""
    before, after = ({case.id: case for case in suite.cases} for suite, _ in (old, new))

    def rewritten(case: Case) -> bool:
        return case_digest(before[case.id], old[1]) != case_digest(case, new[1])

    recoded = set(differing(old[1].case_code, new[1].case_code))
    touched = [case for case in after.values() if case.id in before and (case != before[case.id] or case.id in recoded)]
    edited = [case for case in touched if rewritten(case) or _labels(case) != _labels(before[case.id])]
    removed = [case_id for case_id in before if case_id not in after]
    weakened = [case.id for case in edited if rewritten(case) or case.set != "core"]
    # With no case in common, this is another suite that happens to bear the same name.
    lost = removed if len(removed) < len(before) else []
    changes = SuiteVersion(
        version=version,
        run_id=run_id,
        started=started,
        added=[case_id for case_id in after if case_id not in before],
        removed=removed,
        edited=[case.id for case in edited],
        edited_core=[case_id for case_id in weakened + lost if before[case_id].set == "core"],
        settings=differing(_settings(*old), _settings(*new)),
    )
    return changes if changes.added or changes.removed or changes.edited or changes.settings else None


def core_edit_flag(version: SuiteVersion) -> str:
    return f"Suite version {version.version} edits, removes or moves core cases: {listed(version.edited_core)}."


def _labels(case: Case) -> list[object]:
    return [getattr(case, name) for name in _LABELS]


def _settings(suite: Suite, provenance: Provenance) -> dict[str, object]:
    mocks = {f"mock of {tool}": digest for tool, digest in provenance.mocks.items()}
    return {**setting_digests(suite, provenance), **mocks, "faults": provenance.faults, "gate": suite.gate.model_dump()}
