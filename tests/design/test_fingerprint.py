"""Which changes to a study count as a change of its design."""

from made_up import make_set, some_classes
from visitors import configure

import duckrabbit as dr
from duckrabbit.design.fingerprint import design_fingerprint
from duckrabbit.design.study import open_study


def test_the_fingerprint_follows_what_is_shown_but_not_the_pages_of_text(tmp_path):
    stimuli = make_set(tmp_path / "set", some_classes(5))
    study = dr.init_study("dujmovic-1", tmp_path / "study", stimuli=stimuli)
    before = design_fingerprint(open_study(study))

    def changed():
        return [
            key
            for key, value in design_fingerprint(open_study(study)).items()
            if before[key] != value
        ]

    texts = {"foils": {"levels": {"random": {"instructions": "Hello"}}}}
    configure(
        study, title="New", exclude={"incomplete": False}, words={"start": "Go"}, factors=texts
    )
    configure(study, recruit={"participants": 10}, screen={"phones": False})
    assert changed() == []
    header, first, *rest = (study / "foils.csv").read_text().splitlines()
    cells = first.split(",")
    (study / "foils.csv").write_text(
        "\n".join([header, ",".join([*cells[:3], "bagel", *cells[4:]]), *rest])
    )
    assert changed() == ["the foils of the images"]
    configure(study, factors={"foils": {"vary": "blocks"}}, trials={"blank_ms": 1})
    assert changed() == ["trials.blank_ms", "factors", "the foils of the images"]
