import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

from harmon.core.archive import pack_state, unpack_state
from harmon.core.errors import InputError
from harmon.statistics.survival_groups import by_prognosis, compare_survival, fit_kaplan_meier, log_rank
from tests.oracles.libraries import call_lifelines

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def cohort():
    """Times are tied, and about a third are censored."""
    rng = np.random.default_rng(0)
    groups, age = np.arange(90) % 3, rng.normal(60, 10, 90)
    time = np.ceil(rng.exponential(20 * np.exp(-0.6 * groups - 0.03 * (age - 60))))
    clinical = {"age": age, "margin": rng.choice(["R0", "R1"], 90, p=[0.7, 0.3])}
    return time, rng.random(90) < 0.7, groups, clinical


def assert_cox_matches_lifelines(actual, time, event, columns, terms=slice(None), rtol=1e-4):
    # By default lifelines stops before the fifth digit has converged.
    options = {"step_size": 0.1, "precision": 1e-11, "r_precision": 1e-13}
    design = np.column_stack(columns).astype(float)
    expected = call_lifelines("fit_cox", time=time, event=event, design=design, fit_options=options)["summary"]
    estimates = np.column_stack([actual[key] for key in ("hazard_ratio", "low", "high", "p")])
    np.testing.assert_allclose(estimates[terms], expected, rtol=rtol)


def test_curves_match_statsmodels_and_log_rank_matches_lifelines(cohort):
    time, event, groups, _ = cohort
    result = compare_survival(time, event, groups)
    assert result["log_rank"] == pytest.approx(
        call_lifelines("compute_log_rank", time=time, event=event, groups=groups)
    )
    for curve in result["groups"]:
        rows = groups == curve["group"]
        expected = SurvfuncRight(time[rows], event[rows])
        steps = np.isin(curve["time"], expected.surv_times)
        np.testing.assert_allclose(curve["survival"][steps], expected.surv_prob, atol=1e-12)
        np.testing.assert_equal(curve["at_risk"][steps], expected.n_risk)
        survival, error = expected.surv_prob[:-1], expected.surv_prob_se[:-1]
        power = np.exp(1.959964 * error / (survival * -np.log(survival)))
        np.testing.assert_allclose(curve["low"][steps][:-1], survival**power, rtol=1e-5)
        np.testing.assert_allclose(curve["high"][steps][:-1], survival ** (1 / power), rtol=1e-5)


@pytest.mark.parametrize("patients", [4, 6, 8, 14, 20])
def test_the_median_is_the_first_time_at_half_survival(patients):
    assert fit_kaplan_meier(np.arange(1.0, patients + 1), np.ones(patients, bool))["median"] == patients / 2


@pytest.mark.parametrize("event_fraction", [0, 0.6, 1])
def test_every_step_matches_lifelines_with_events_at_time_zero(event_fraction):
    rng = np.random.default_rng(0)
    time, event = rng.integers(9, size=40).astype(float), rng.random(40) < event_fraction
    actual, expected = fit_kaplan_meier(time, event), call_lifelines("fit_kaplan_meier", time=time, event=event)
    for key in ("time", "at_risk", "censored"):
        np.testing.assert_equal(actual[key], expected[key])
    np.testing.assert_allclose(actual["survival"], expected["survival"], atol=1e-12)
    has_band = (actual["survival"] > 0) & (actual["survival"] < 1)
    np.testing.assert_allclose(np.c_[actual["low"], actual["high"]][has_band], expected["interval"][has_band])
    assert np.isnan(actual["median"]) == (event_fraction == 0)


def test_a_group_censored_before_any_event_adds_no_degree_of_freedom(cohort):
    time, event, groups, _ = cohort
    actual = log_rank(np.append(time, 0.5), np.append(event, False), np.append(groups, 7))
    assert actual["p"] == pytest.approx(call_lifelines("compute_log_rank", time=time, event=event, groups=groups)["p"])


def test_a_tiny_log_rank_p_value_is_not_rounded_to_zero():
    arguments = {"time": np.arange(1.0, 201), "event": np.ones(200, bool), "groups": np.arange(200) // 100}
    expected = call_lifelines("compute_log_rank", **arguments)
    assert 0 < expected["p"] < 1e-30
    assert log_rank(**arguments) == pytest.approx(expected, rel=1e-9, abs=0)


def test_cox_models_match_lifelines_after_imputation(cohort):
    time, event, groups, clinical = cohort
    clinical["age"][:4], clinical["margin"][4:6] = np.nan, ""
    result = compare_survival(time, event, groups, clinical | {"size": np.where(groups == 0, np.nan, time)})
    dummies = [groups == 1, groups == 2]
    adjustments = [np.nan_to_num(clinical["age"], nan=np.nanmedian(clinical["age"])), clinical["margin"] == "R1"]
    for model, columns in {"cox": dummies, "cox_adjusted": dummies + adjustments, "cox_clinical": adjustments}.items():
        assert_cox_matches_lifelines(result[model], time, event, columns)
        assert result[model]["reason"] == ""
    assert result["cox_adjusted"]["terms"].tolist() == ["group 1", "group 2", "age", "margin: R1 vs R0"]
    assert result["notes"][1:] == [
        "margin is missing for 2 of 90 patients, who were given R0.",
        "size is missing for 30 of 90 patients, and was left out.",
    ]
    np.testing.assert_equal(unpack_state(pack_state(result)), result)


def test_c_index_counts_the_pairs_that_the_model_orders(cohort):
    time, event, groups, _ = cohort
    model = compare_survival(time, event, groups)["cox"]
    risk = np.append(1, model["hazard_ratio"])[groups]
    earlier = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    assert model["c_index"] == pytest.approx((np.sign(risk[:, None] - risk)[earlier].mean() + 1) / 2)


def test_only_the_group_without_events_has_no_hazard_ratio(cohort):
    time, event, groups, _ = cohort
    has_events = groups < 2
    model = compare_survival(time, event & has_events, groups)["cox"]
    assert np.isnan([model[key][1] for key in ("hazard_ratio", "low", "high", "p")]).all()
    assert "'group 2': no finite estimate" in model["reason"]
    assert_cox_matches_lifelines(model, time[has_events], event[has_events], [groups[has_events]], terms=[0])


def test_groups_collinear_with_a_clinical_column_have_no_adjusted_ratio(cohort):
    time, event, groups, _ = cohort
    model = compare_survival(time, event, groups > 0, {"stage": 3.0 * (groups > 0), "one": np.ones(90)})["cox_adjusted"]
    np.testing.assert_equal(np.isnan(model["hazard_ratio"]), [True, False, True])
    assert "collinear with" in model["reason"]


@pytest.mark.parametrize(
    ("event", "groups", "reason", "log_rank_defined"),
    [
        ([0, 0, 0, 0, 0, 0], [0, 1, 0, 1, 0, 1], "no events", False),
        ([1, 1, 1, 0, 1, 1], [0, 0, 0, 0, 0, 0], "nothing to compare", False),
        ([1, 0, 0, 0, 0, 0], [0, 1, 0, 1, 0, 1], "too few", True),
        ([0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1], "constant", False),
        ([1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1], "no finite estimate", True),
    ],
)
def test_degenerate_cohorts_give_nan_and_a_reason(event, groups, reason, log_rank_defined):
    result = compare_survival(np.arange(1.0, 7), np.array(event), np.array(groups))
    assert np.isnan(result["cox"]["hazard_ratio"]).all()
    assert reason in result["cox"]["reason"]
    assert np.isfinite(result["log_rank"]["p"]) == log_rank_defined


def test_a_ratio_is_reported_exactly_when_the_likelihood_has_a_maximum():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(12):
        time, event, groups = rng.permutation(10) + 1.0, rng.random(10) < 0.4, np.arange(10) < 3
        event[rng.choice(10, 2, replace=False)] = True
        has_maximum = all(time[event & members].min(initial=99) < time[~members].max() for members in (groups, ~groups))
        assert np.isfinite(compare_survival(time, event, groups)["cox"]["hazard_ratio"][0]) == has_maximum
        outcomes.add(has_maximum)
    assert outcomes == {True, False}


def test_groups_by_prognosis(cohort):
    time, event, groups, _ = cohort
    np.testing.assert_equal(by_prognosis(time, event, np.array([5, 9, 2])[groups]), groups)


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [([1, np.nan], [1, 0], "Row 1: found time nan"), ([1, 2], [2, 0], "event 2"), ([1, 2], [1], "one per patient")],
)
def test_invalid_input_is_rejected(time, event, message):
    with pytest.raises(InputError, match=message):
        compare_survival(np.array(time), np.array(event), np.arange(2))


def test_a_strong_effect_in_a_rare_group_is_estimated():
    time = np.arange(1.0, 61)
    model = compare_survival(time, np.ones(60, bool), time == 2)["cox"]
    # The likelihood r / ((r + 59) (r + 58)) peaks at the geometric mean of 59 and 58.
    assert model["hazard_ratio"][0] == pytest.approx(np.sqrt(59 * 58), rel=1e-5)
