from duckrabbit.trials.find_images import find_images


def test_a_stimulus_finds_the_one_file_that_it_names(tmp_path):
    for name in (
        "cat/012.png",
        "dog/12.png",
        "cat/tom.jpg",
        "dog/rex.png",
        "fox/rex.png",
        "7_a.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    expected = {
        "cat/12": "cat/012.png",
        "dog\\12.png": "dog/12.png",
        "elsewhere/tom.png": "cat/tom.jpg",
        "fox/rex": "fox/rex.png",
        "7": "7_a.png",
    }
    found = find_images(tmp_path, [*expected, "rex", "absent"])
    assert found == {stimulus: str(tmp_path / name) for stimulus, name in expected.items()}
