from helpers import block_of
from trial_files import read_text_as_trials


def test_varimnist_finds_one_image_under_both_of_its_paths(tmp_path):
    table = read_text_as_trials(
        tmp_path,
        "subject_id,stimulus,stimulus_id,response,is_train\n"
        "1,dataset_PNG/uncertainty/7.png,0,3.0,True\n"
        "2,round2_dataset/dataset_PNG/uncertainty/7.png,0,5,False\n",
    )
    assert set(table["image_file"]) == {str(tmp_path / "dataset_PNG/uncertainty/7.png")}
    block = block_of(table)
    assert (block["n_stimuli"], block["chance"], block["entropy"]["mean"]) == (1, 0.1, 1)
