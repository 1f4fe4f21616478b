"""Hospitals that the model has never seen."""

import numpy as np
import pandas as pd
import pytest

from harmon import InputError, load_model
from harmon.results import tables
from harmon.workflow.execution import evaluate_design, load_design
from harmon_flows.cli import run_command
from tests.support import simulate_small_tables, write_study

ADAPT = {"harmonization": {"none": {}, "combat": {"unseen_site": "adapt"}}}
EXTERNAL = {"scheme": "external", "test": {"centre": ["hospital 5"]}}


def simulate_five_sites():
    return simulate_small_tables(patients=250, sites=5, signal=2, confounding=0)


def test_leave_site_out_leaves_sites_out_at_both_levels(tmp_path):
    design = load_design(
        write_study(tmp_path, simulate_five_sites(), grid=ADAPT, evaluation={"scheme": "leave_site_out"})
    )
    sites = design.cohort.rows.sites
    assert [set(sites[fold.test]) for fold in design.splits.outer] == [{site} for site in np.unique(sites)]
    assert not any(
        set(sites[train]) & set(sites[held_out]) for fold in design.splits.all_folds for train, held_out in fold.fits
    )
    results = evaluate_design(design)
    per_site = pd.DataFrame(tables.tabulate_sites(results))
    assert results.estimate["site_mean_auc"]["value"] == pytest.approx(per_site.auc.mean())
    assert results.estimate["auc"]["value"] == pytest.approx(per_site.auc @ per_site.share_of_pairs)
    leaderboard = pd.DataFrame(tables.tabulate_leaderboard(results)).set_index("harmonization")
    assert leaderboard.adapts_to_new_sites.to_dict() == {"combat": True, "none": False}
    gain = results.comparisons["combat", "none"]["balanced_accuracy"]
    assert gain["value"] == pytest.approx(
        leaderboard.test_balanced_accuracy["combat"] - leaderboard.test_balanced_accuracy["none"]
    )
    assert gain["low"] > 0


def test_the_external_model_never_saw_its_test_site(tmp_path):
    grid = {"harmonization": {"combat": {"unseen_site": "adapt"}}}

    def train_model(simulated):
        return evaluate_design(
            load_design(write_study(tmp_path, simulated, grid=grid, evaluation=EXTERNAL))
        ).build_saved_model()

    changed = simulate_five_sites()
    changed.features["original_glcm_Feature2"][4::5] += 1000
    changed.cohort["grade"][4::5] = changed.cohort["grade"][4::5][::-1]
    model = train_model(simulate_five_sites())
    assert train_model(changed).to_bytes() == model.to_bytes()
    assert model.find_new_sites(model.read_files(tmp_path / "cohort.csv", tmp_path / "features.csv").usable) == [
        "Hospital 5"
    ]


@pytest.mark.parametrize(
    ("evaluation", "harmonization", "message"),
    [
        ({"scheme": "leave_site_out"}, ["combat"], "cannot harmonize a site that it was not fitted on.*adapt"),
        (EXTERNAL, ["covbat"], "holds out all of 'Hospital 5'"),
        (EXTERNAL, ["autocombat"], "cohort.acquisition"),
        (EXTERNAL, {"combat": {"unseen_site": "adapt", "reference_site": "Hospital 5"}}, "is held out"),
        ({"scheme": "external"}, ["none"], "go together"),
        ({}, {"combat": {"fit_on": {"Grade": "low"}}}, "a harmonizer reads the outcome"),
    ],
)
def test_a_harmonizer_that_cannot_serve_is_refused(tmp_path, evaluation, harmonization, message):
    with pytest.raises(InputError, match=message):
        load_design(
            write_study(tmp_path, simulate_five_sites(), grid={"harmonization": harmonization}, evaluation=evaluation)
        )


def test_adapt_teaches_a_model_a_site_and_changes_no_other(tmp_path, capsys):
    simulated, known = simulate_five_sites(), [f"Hospital {number}" for number in (1, 2, 3, 4)]
    study = write_study(tmp_path, simulated, cohort={"where": {"centre": known}}, grid={"harmonization": ["combat"]})
    model = evaluate_design(load_design(study)).build_saved_model()
    (tmp_path / "model.npz").write_bytes(model.to_bytes())
    inputs = [str(tmp_path / "model.npz"), str(tmp_path / "cohort.csv"), "--features", str(tmp_path / "features.csv")]
    assert run_command(["predict", *inputs, "--out", str(tmp_path / "scores.csv")]) == 2
    assert "Hospital 5" in capsys.readouterr().err
    assert run_command(["adapt", *inputs, "--out", str(tmp_path / "adapted")]) == 0
    frame, adapted = pd.DataFrame(simulated.cohort | simulated.features), load_model(tmp_path / "adapted")
    old, new = frame[frame.centre.isin(known)], frame[~frame.centre.isin(known)]
    pd.testing.assert_frame_equal(adapted.predict(old), model.predict(old))
    assert np.mean(adapted.predict(new).label == new.grade) > 0.7
    assert adapted.predict(new[:1]).score.item() == pytest.approx(adapted.predict(new).score.iloc[0])
