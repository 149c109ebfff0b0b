import pytest
import torch

import duckrabbit as dr
from duckrabbit.models.base.imagenet import imagenet_labels
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.models.base.label_map_file import read_label_map


@pytest.mark.parametrize(
    ("rule", "expected"), [("sum", (0.4, 0.2)), ("mean", (0.2, 0.2)), ("max", (0.3, 0.2))]
)
def test_each_rule_pools_probabilities_as_worked_out_by_hand(rule, expected):
    model = dr.Classifier(torch.nn.Flatten().eval(), "abcd", (1, 1, 4))
    pooled = dr.load_model(model, labels=LabelMap("m", rule, {"x": ["a", "c"], "y": ["b"]}))
    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().view(1, 1, 1, 4)
    assert pooled(logits).softmax(1)[0].tolist() == pytest.approx(
        [value / sum(expected) for value in expected]
    )


def test_the_built_in_maps_hold_the_published_classes():
    ids = imagenet_labels().ids
    objects, animals = (read_label_map(name).groups for name in ("objects16", "animals9"))
    assert (len(objects), sum(map(len, objects.values()))) == (16, 207)
    assert [ids.index(id_) for id_ in objects["chair"]] == [423, 559, 765, 857]
    assert [len(members) for members in animals.values()] == [118, 5, 3, 5, 21, 18, 9, 4, 20]
    assert [ids.index(id_) for id_ in animals["frog"]] == [30, 31, 32]


def test_a_bare_module_with_a_thousand_outputs_is_taken_for_imagenets():
    pooled = dr.load_model(torch.nn.Flatten().eval(), shape=(1, 1, 1000), labels="objects16")
    logits = 9.0 * (torch.arange(1000) == 499).view(1, 1, 1, -1)
    assert pooled.labels.ids[pooled(logits).argmax()] == "knife"


def test_a_set_keeps_its_map_and_does_not_depend_on_the_file(tmp_path):
    file = tmp_path / "parity.csv"
    file.write_text(
        "Group;Class\n" + "".join(f"{'no' if n % 2 else 'yes'};{n}\n" for n in range(10))
    )
    made = dr.synthesize("noise", tmp_path / "set", models="digits/lenet", labels=file)
    file.unlink()
    evens = dr.load_model("digits/lenet").probabilities(made.images())[:, ::2].sum(1)
    assert made.manifest["target_a"].tolist() == ["yes", "no"]
    assert made.scores("digits/lenet")["yes"].tolist() == pytest.approx(evens, abs=1e-5)
    assert made.info["models"][0]["label_map"]["rule"] == "mean"
    assert len(dr.verify_set(made.folder)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("groups: {a: [1], b: [1]}", "both 'a' and 'b'"),
        ("groups: {a: [1], b: [11]}", "group 'b': digits/mlp has no class '11'"),
        ("groups:\n a: [1]\n a: [2]", "line 3: 'a' is repeated"),
        ("groups: {a: [1], A: [2]}", "Use one spelling"),
        ("groups: {a: [1]}", "fewer than two"),
        ("groups: {a: [1], b: []}", "needs a name and a class"),
        ("rule: men\ngroups: {a: [1], b: [2]}", "Did you mean 'mean'"),
        ("rules: sum\ngroups: {a: [1], b: [2]}", "unknown key 'rules'"),
        ("groups: [1", "line 1"),
        ("", "has no `groups`"),
    ],
)
def test_a_faulty_map_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(dr.UserError, match=message):
        dr.load_model("digits/mlp", labels=tmp_path / "map.yaml")
