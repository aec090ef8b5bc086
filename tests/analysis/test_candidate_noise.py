from pathlib import Path
from runpy import run_path
from statistics import fmean

import pytest

from evaluator_agent.analysis.paired import compare_means, z_for

simulate = run_path(str(Path(__file__).parents[2] / "benchmarks" / "candidates.py"))["simulate"]


def test_equal_candidates_seldom_stand_out_however_many_there_are():
    assert simulate(cases=12, rounds=2, candidates=6, drop=0, repetitions=60) <= 0.1


def test_a_large_drop_is_found():
    assert simulate(cases=40, rounds=2, candidates=3, drop=0.5, repetitions=10) == 1


@pytest.mark.parametrize(
    ("cases", "comparisons", "clear"), [(5, 1, False), (6, 1, True), (6, 10, False), (9, 10, True)]
)
def test_cases_that_move_alike_count_only_once_chance_cannot_explain_them(cases, comparisons, clear):
    assert compare_means([([10], [12])] * cases, fmean, z_for(comparisons)).beyond_noise == clear
