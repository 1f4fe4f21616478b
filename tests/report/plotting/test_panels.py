from selenium.webdriver.common.by import By

from harmon.report.plotting.labels import shorten_label
from harmon.report.plotting.panels import PanelGrid, use_report_style
from tests.browser import open_browser


def test_long_labels_stay_inside_their_figure(tmp_path):
    feature_name = "flair_wavelet-HHH_gldm_SmallDependenceHighGrayLevelEmphasis"
    names = [feature_name, "WM_MEAN_" * 5, "W" * 300, "病院" * 40]
    with use_report_style(), open_browser() as driver:
        for index, name in enumerate(names):
            (path := tmp_path / f"{index}.svg").write_bytes(PanelGrid(y_labels=[name]).to_svg())
            driver.get(path.as_uri())
            assert min(text.rect["x"] for text in driver.find_elements(By.TAG_NAME, "text")) >= 0
    assert feature_name in (tmp_path / "0.svg").read_text("utf-8")
    assert shorten_label("W" * 50 + " [adapts] / more " * 2 + "W" * 50).endswith("W [adapts]")
