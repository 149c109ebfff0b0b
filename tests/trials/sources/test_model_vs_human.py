import json

from trial_files import read_text_as_trials, rows_of


def test_model_vs_human_names_an_imagenet_stimulus_within_its_condition(tmp_path):
    table = read_text_as_trials(
        tmp_path,
        "subj,Session,trial,rt,object_response,category,condition,imagename\n"
        "subject-01,1,1,0.75,cat,cat,0.10,0001_nse_s01_0.10_cat_10_n02123045_71.png\n"
        "subject-01,1,2,NaN,na,dog,0.0,0002_nse_s01_0.0_dog_10_n02099601_71.png\n"
        "net,1,1,NaN,cat,cat,0.1,0007_nse_dnn_0.1_cat_00_n02123045_71.png\n",
    )
    assert rows_of(table, "kind", "condition", "rt_ms") == [
        ["subject-01", "n02123045_71.png", "cat", "human", "0.1", 750],
        ["subject-01", "n02099601_71.png", "", "human", "0", -1],
        ["net", "n02123045_71.png", "cat", "model", "0.1", -1],
    ]
    assert len(json.loads(table["options"][0])) == 16
