import json

from napari_nodepredict.cli.main import main


def test_without_a_display_the_demo_writes_a_report_that_finds_the_planted_effect(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert main(["demo", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "synthetic" in said and "research use only" in said

    def read(name):
        return json.loads((tmp_path / name).read_text(encoding="utf-8"))

    assert read("metrics.json")["auc"] > 0.75
    assert read("slide/summary.json")["covers"] == "hotspot"
    assert read("aspirate/diagnosis.json")["call"] == "malignant"
    assert "image/svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
