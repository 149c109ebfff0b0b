"""Whether two labels are close in meaning."""

from made_up import class_named

from duckrabbit.design.authoring.wordnet_similarity import far_apart, normalize, similarity


def label(name):
    return class_named(name), name


def test_the_papers_own_examples_are_told_apart():
    for near in (("baseball", "basketball"), ("computer keyboard", "remote control")):
        assert not far_apart(*map(label, near))
    for far in ("lighter", "missile", "table lamp"):
        assert far_apart(label("volcano"), label(far))
    assert not far_apart(label("robin"), label("peacock"))


def test_wu_palmer_similarity_by_hand():
    # entity > physical entity > object > whole > artifact > instrumentality > equipment >
    # game equipment > ball is 9 deep, and both lie directly below it.
    assert similarity(class_named("baseball"), class_named("basketball")) == 2 * 9 / (10 + 10)


def test_labels_outside_imagenet_go_by_their_names():
    assert not far_apart(("0", "dog"), label("beagle"))
    assert not far_apart(("0", "sea glorp"), ("1", "tree glorps"))
    assert far_apart(("3", "3"), ("8", "8"))
    assert [normalize(text) for text in ("The Foxes!", "daisies", "glass", "bus_stop")] == [
        "fox",
        "daisy",
        "glass",
        normalize("bus stops"),
    ]
