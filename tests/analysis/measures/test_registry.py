"""A built-in statistic is one module and one line: nothing else needs to know of it."""

import importlib
import inspect
import pkgutil

import pandas as pd
from helpers import answers

import duckrabbit as dr
from duckrabbit.analysis import api, measures, summary
from duckrabbit.analysis.base.built_in import BuiltInStatistic, Chart
from duckrabbit.analysis.base.phrases import html
from duckrabbit.analysis.measures.registry import STATISTICS


class Letters(BuiltInStatistic):
    name, title, unit, methods = "letters", "Letters", "number", "We counted letters."
    exclusions_header = "Letters kept"
    model_headers = (("letters", "Model letters", "percent"),)
    section = '{{ heading("About letters", section) }}'

    def compute(self, condition):
        return {"mean": float(condition.trials["response"].str.len().mean()), "ci": None}

    def table(self, condition):
        return pd.DataFrame({"longest": [condition.trials["response"].max()]})

    def stimulus_columns(self, condition):
        return pd.DataFrame({"has_letters": True}, condition.stimuli)

    def model_columns(self, result):
        return {"net": {"letters": {"mean": 0.5, "ci": None}}}

    def finding(self, result, context):
        yield html("They wrote {} letters.", result["mean"])

    def apa_sentences(self, result, context):
        yield html("<i>M</i> = {}.", result["mean"])

    def charts(self, result, context):
        yield Chart(
            "letters", "A caption.", "stimuli.entropy_histogram", ([1], {**result, "guessing": 0})
        )


def test_every_part_of_a_newly_registered_statistic_is_reported(run, tmp_path, monkeypatch):
    for module in (api, summary):
        monkeypatch.setattr(module, "STATISTICS", (Letters(),))
    answers({"p": ["duck"], "q": ["rabbit"]}).to_csv(tmp_path / "trials.csv", index=False)
    result = run("analyze", "trials.csv", "--out", "out", "--exclude", "q")
    assert "They wrote 4.0 letters." in result.stdout
    page = (tmp_path / "out/report.html").read_text("utf-8")
    for text in (
        "They wrote 4.0 letters.",
        "<td>Letters</td><td>4.00",
        "<th>Model letters</th>",
        "<h3>About letters",
        "<th>Letters kept</th>",
        "<td>5.00",
        "<i>M</i> = 4.0.",
        "We counted letters.",
        "figures/letters.svg",
    ):
        assert text in page
    assert pd.read_csv(tmp_path / "out/tables/letters.csv")["longest"].tolist() == ["duck"]
    assert pd.read_csv(tmp_path / "out/tables/stimuli.csv")["has_letters"].tolist() == [True]


def test_each_module_holds_one_statistic_and_it_is_registered():
    modules = pkgutil.walk_packages(measures.__path__, f"{measures.__name__}.")
    defined = [
        member
        for module in modules
        for _, member in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
        if issubclass(member, dr.Statistic) and member.__module__ == module.name
    ]
    assert set(defined) == {type(statistic) for statistic in STATISTICS}
    assert len({member.__module__ for member in defined}) == len(STATISTICS)
    assert len({statistic.name for statistic in STATISTICS}) == len(STATISTICS)
