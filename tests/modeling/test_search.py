import math

import pytest

from harmon.modeling.samplers import SAMPLERS
from harmon.modeling.search import Search, find_best_spec
from harmon.modeling.spaces import MethodSpec, Range
from harmon.modeling.specs import PipelineSpec

FOREST = PipelineSpec(
    model=MethodSpec(
        name="random_forest", tuned={"n_estimators": Range(low=1, high=1000, log=True), "max_depth": [None, 2]}
    )
)


def run_search(sampler, trials, seed=0):
    """The optimum is 10 trees of depth 2. Return the best settings, and the settings of each inner fold that ran."""
    steps = []

    def score_folds(spec):
        settings = spec.model.settings
        for _ in range(3):
            steps.append(settings)
            yield -abs(math.log10(settings["n_estimators"]) - 1) - (settings["max_depth"] is None)

    return find_best_spec(FOREST, score_folds, 3, Search(sampler=sampler, trials=trials), seed).model.settings, steps


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_sampler_finds_the_optimum_and_prunes_trials(sampler):
    trials = 40 if sampler == "random" else 14
    best, steps = run_search(sampler, trials)
    assert best["max_depth"] == 2
    assert 4 <= best["n_estimators"] <= 25
    distinct_trials = {repr(step) for step in steps}
    assert len(distinct_trials) <= trials
    assert len(steps) < 3 * len(distinct_trials)
    assert steps.count(best) == 3
    assert all(type(step["n_estimators"]) is int and 1 <= step["n_estimators"] <= 1000 for step in steps)


@pytest.mark.parametrize("sampler", ["tpe", "gp", "random"])
def test_a_search_starts_at_the_defaults_and_follows_its_seed(sampler):
    steps = run_search(sampler, 5)[1]
    assert steps[0] == {"n_estimators": 100, "max_depth": None}
    assert steps == run_search(sampler, 5)[1] != run_search(sampler, 5, seed=1)[1]
