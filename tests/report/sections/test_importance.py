from dataclasses import replace

import numpy as np
import pytest

from harmon.report.sections.importance import compute_importance


def test_importance_of_a_linear_model_follows_its_coefficients(binary_results):
    results = binary_results
    pipeline = results.pipeline
    rows = results.design.get_features("ready")
    X = pipeline.transformer.transform(rows)
    slopes = pipeline.model.decision_function(np.eye(12)) - pipeline.model.decision_function(np.zeros((1, 12)))
    expected = np.abs(slopes) * np.abs(X[:, None] - X).mean(axis=(0, 1)) / pipeline.predict_raw_scores(rows).std()
    actual = compute_importance(pipeline, rows)
    for name, step in zip(rows.feature_names, np.eye(12), strict=True):
        perturbed = pipeline.transformer.transform(replace(rows, features=rows.features + step))
        assert actual[name] == pytest.approx(expected[np.abs(perturbed - X).sum(axis=0).argmax()], rel=0.2)
