"""Runs in lifelines' own environment, because lifelines requires an older pandas."""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index


def compute_c_index(time, event, risk):
    return concordance_index(time, -risk, event)


def compute_log_rank(time, event, groups):
    result = multivariate_logrank_test(time, groups, event)
    return {"statistic": result.test_statistic, "p": result.p_value}


def fit_kaplan_meier(time, event):
    fit = KaplanMeierFitter().fit(time, event)
    return {
        "time": fit.timeline,
        "survival": fit.survival_function_.iloc[:, 0].to_numpy(),
        "at_risk": fit.event_table.at_risk.to_numpy(),
        "censored": fit.event_table.censored.to_numpy(),
        "interval": fit.confidence_interval_.to_numpy(),
    }


def fit_cox(time, event, design, fit_options=None, **settings):
    table = pd.DataFrame(design).rename(columns=str).assign(time=time, event=event)
    fit = CoxPHFitter(**settings).fit(table, "time", "event", fit_options=fit_options)
    ratios = np.exp(fit.summary[["coef", "coef lower 95%", "coef upper 95%"]])
    return {
        "coefficients": fit.params_.to_numpy(),
        "summary": np.column_stack([ratios, fit.summary.p]),
        "c_index": fit.concordance_index_,
    }
