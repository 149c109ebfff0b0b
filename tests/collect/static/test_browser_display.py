"""What is on the screen, for how long, and in which language, in real Chromium."""

import math
import re
from collections import Counter

import numpy as np
import pytest
from browsing import begin, click, enlarged, finished, launch, on_screen, type_answers, wait_for
from made_up import make_set, paper_like, some_classes
from new_tasks import register_new_kinds
from playwright.sync_api import expect

import duckrabbit as dr
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials

pytest_plugins = ["browser_fixtures"]

SHORT = {"trials": {"per_participant": 3, "blank_ms": 0}, "catch": {"count": 0}}
PHONE = {"viewport": {"width": 360, "height": 560}, "is_mobile": True, "has_touch": True}
# Stands in for a screen of another rate, and notes what each of its frames shows.
SCREEN = """(hz) => {
    let [waiting, frame] = [[], 0];
    window.painted = [];
    window.requestAnimationFrame = (callback) => waiting.push(callback);
    setInterval(() => {
        const canvas = (name) => document.querySelector(`.view .${name}`);
        const visible = (name) => canvas(name)?.checkVisibility({visibilityProperty: true});
        const cross = document.querySelector("[data-phase='fixation']") && "fixation";
        const shown = ["stimulus", "mask"].find(visible) || cross || "";
        painted.push(shown);
        frame++;
        if (shown === "stimulus" && window.drop-- > 0) return;
        for (const callback of waiting.splice(0)) callback(frame * 1000 / hz);
    }, 2);
}"""


def first_list(folder):
    study = open_study(folder)
    return study, plan_trials(study, 0)


@pytest.mark.parametrize("ratio", [1, 1.25, 2])
def test_a_screenshot_equals_the_stimulus_files_pixel_for_pixel(
    playwright, site, study, tmp_path, ratio
):
    colour = make_set(tmp_path / "colour", some_classes(4), side=75)
    folders = {
        study: math.floor(8 * ratio),
        dr.init_study("zhou-1", tmp_path / "one", stimuli=colour): math.floor(224 * ratio / 75),
        dr.init_study("dujmovic-4", tmp_path / "three", stimuli=colour): math.floor(
            224 * ratio / 75
        ),
    }
    # The flag scales the page as a real screen does; emulation would only stretch the picture.
    flags = [f"--force-device-scale-factor={ratio}", "--window-size=1001,803"]
    with launch(playwright, *flags) as browser:
        page = browser.new_page(no_viewport=True)
        for folder, scale in folders.items():
            begin(
                page, site(folder, trials={"per_participant": 1, "blank_ms": 0}, catch={"count": 0})
            )
            wait_for(page, 1)
            opened, [trial] = first_list(folder)
            files = [enlarged(opened.items[image].path, scale) for image in trial.images]
            for cut, file in zip(on_screen(page), files, strict=True):
                assert np.array_equal(cut, file)
            page.locator(".options button").first.click()
            finished(page)
            row = dr.export_trials(folder).iloc[0]
            assert (row["pixel_ratio"], row["drawn_px"]) == (ratio, files[0].shape[1])


@pytest.mark.parametrize(("hz", "frames", "dropped"), [(60, 3, 0), (144, 7, 0), (100, 5, 2)])
def test_a_brief_display_counts_the_frames_of_the_screen(page, site, study, hz, frames, dropped):
    page.add_init_script(f"({SCREEN})({hz}); window.drop = {dropped}")
    brief = {"per_participant": 1, "fixation_ms": 250, "display_ms": 50, "mask_ms": 100}
    page.goto(site(study, trials=brief, catch={"count": 0}))
    click(page, "I agree to take part")
    click(page, "Start")
    page.wait_for_function("() => document.querySelector('[data-phase=gone]')", polling=20)
    page.keyboard.press("3")
    finished(page)
    painted = [shown for shown in page.evaluate("painted") if shown]
    assert painted == ["fixation"] * round(hz / 4) + ["stimulus"] * frames + ["mask"] * round(
        hz / 10
    )
    row = dr.export_trials(study).iloc[0]
    assert (row["refresh_hz"], row["frames"], row["late_frames"]) == (hz, frames, dropped)
    assert row["shown_ms"] == round(frames * 1000 / hz, 1)
    assert ("ran late" in row["flags"]) == bool(dropped)


def test_a_trial_that_runs_out_is_a_missed_one(page, site, study):
    timed = {"per_participant": 2, "display_ms": 100, "respond_within_ms": 200}
    begin(page, site(study, trials=timed, catch={"count": 0}, task={"confidence": 5}))
    finished(page)
    table = dr.export_trials(study)
    assert table[["response", "rt_ms", "input"]].to_numpy().tolist() == [["", 200, "none"]] * 2
    assert table["shown_ms"].ge(80).all()


def test_images_are_fetched_ahead_and_once_and_the_clock_waits_for_them(page, site, tmp_path):
    folder = dr.init_study(
        "zhou-6", tmp_path / "study", **paper_like("zhou-6", tmp_path, scale=0.2)
    )
    fetched, held = [], []
    page.on(
        "request",
        lambda request: fetched.append(request.url) if "/images/" in request.url else None,
    )
    page.route("**/trials/2/images/0", lambda route: held.append(route))
    begin(page, site(folder, trials={"blank_ms": 0}))
    type_answers(page, "1")
    page.wait_for_timeout(500)
    assert page.locator("[data-trial]").count() == 0
    page.keyboard.press("1")
    released = page.evaluate("performance.now()")
    held[0].continue_()
    type_answers(page, "2", first=2)
    since = page.evaluate("performance.now()") - released
    type_answers(page, "22", first=3)
    finished(page)
    _, trials = first_list(folder)
    table = dr.export_trials(folder)
    assert table["response"][1] == trials[1].options[1]
    assert table["rt_ms"][1] < since
    assert max(Counter(fetched).values()) == 1
    assert len(fetched) == len({image for trial in trials for image in trial.images}) == 4 + 4 * 5


def test_calibration_sets_the_size_and_is_not_asked_twice(page, site, study):
    screen = {"calibrate": "size", "distance_mm": 600}
    begin(
        page,
        site(
            study, **SHORT | {"screen": screen, "trials": {"per_participant": 2, "size_degrees": 4}}
        ),
    )
    page.get_by_role("slider").fill("428")
    assert page.locator(".card").bounding_box()["width"] == 428
    click(page, "Next")
    type_answers(page, "1")
    wait_for(page, 2)
    page.reload()
    click(page, "Continue")
    type_answers(page, "2", first=2)
    finished(page)
    # 428 px / 85.6 mm = 5 px a mm. 4 degrees at 600 mm are 41.9 mm: 209.5 px, nearest to 7 × 28.
    table = dr.export_trials(study)[["px_per_mm", "distance_mm", "drawn_px", "drawn_degrees"]]
    assert table.to_numpy().tolist() == [[5, 600, 196, 3.74]] * 2


def test_the_blind_spot_gives_the_viewing_distance(page, site, study):
    page.add_init_script(f"({SCREEN})(20)")
    begin(page, site(study, **SHORT, screen={"calibrate": "distance"}))
    page.get_by_role("slider").fill("428")
    click(page, "Next")
    # An eye 500 mm away loses the dot 500 × tan(13.5°) = 120 mm from the square: 600 px here.
    page.evaluate("""() => new MutationObserver(() => {
        const dot = document.querySelector(".dot");
        if (dot && parseFloat(dot.style.translate) < -600) document.activeElement.click();
    }).observe(document.body, {attributeFilter: ["style"], subtree: true})""")
    click(page, "Start")
    for number in (1, 2, 3):
        page.wait_for_function(
            f"() => document.querySelector(\"[data-trial='{number}']\")", polling=20
        )
        page.keyboard.press("1")
    finished(page)
    assert dr.export_trials(study)["distance_mm"][0] == pytest.approx(500, abs=15)


def test_focus_and_full_screen_are_logged(page, site, study):
    begin(page, site(study, **SHORT, screen={"fullscreen": True}))
    click(page, "Continue")
    wait_for(page, 1)
    page.evaluate(
        "for (const type of ['blur', 'focus', 'blur', 'focus']) dispatchEvent(new Event(type))"
    )
    page.keyboard.press("1")
    wait_for(page, 2)
    page.evaluate("""() => new Promise((resolve) => {
        document.addEventListener("fullscreenchange", () => resolve());
        document.exitFullscreen();
    })""")
    page.keyboard.press("2")
    expect(page.get_by_text("runs in full screen")).to_be_visible()
    click(page, "Continue")
    type_answers(page, "3", first=3)
    finished(page)
    table = dr.export_trials(study)
    assert table["focus_lost"].tolist() == [2, 0, 0]
    assert table["fullscreen"].tolist() == [True, False, True]
    assert table["times_away"][0] == 2
    assert [re.findall(r"[a-z_]+", log) for log in table["focus_log"]] == [
        ["fullscreen_enter", "blur", "focus", "blur", "focus"],
        ["fullscreen_exit"],
        ["fullscreen_enter"],
    ]
    assert "not in full screen" in table["flags"][0]


def test_a_whole_study_works_by_keyboard_alone(page, site, tmp_path):
    folder = dr.init_study("zhou-3a", tmp_path / "study", **paper_like("zhou-3a", tmp_path))
    settings = {"task": {"confidence": 5}, "practice": {"count": 1}, "order": {"break_every": 1}}
    page.goto(site(folder, trials={"per_participant": 2, "blank_ms": 0}, **settings))
    _, trials = first_list(folder)
    typed = trials[0].options[17], trials[0].names[17]
    for text, keys in [
        ("Taking part is voluntary", ""),
        ("for practice", ""),
        ("That was the practice", "type 4"),
        ("short break", "ArrowRight ArrowRight ArrowDown Enter 1"),
    ]:
        if keys:
            page.wait_for_selector("[data-trial]")
        for key in keys.split():
            if key == "type":
                page.keyboard.type(typed[1] + "\n")
            else:
                page.keyboard.press(key)
        expect(page.get_by_text(text)).to_be_visible()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    wait_for(page, 3)
    for key in ("Tab", "Space", "5"):
        page.keyboard.press(key)
    finished(page)
    table = dr.export_trials(folder)
    # The 48 labels lie in rows of 8.
    assert table["response"].tolist() == [typed[0], trials[1].options[9], trials[2].options[0]]
    assert table["confidence"].tolist() == [4, 1, 5]
    assert table["practice"].tolist() == [True, False, False]
    assert set(table["input"]) == {"keyboard"}


@pytest.mark.parametrize(("width", "height"), [(360, 560), (667, 320)])
def test_the_image_and_every_button_fit_a_phone(open_page, site, study, width, height):
    page = open_page(**PHONE | {"viewport": {"width": width, "height": height}})
    begin(page, site(study, trials={"per_participant": 1}, catch={"count": 0}))
    wait_for(page, 1)
    for part in page.locator("canvas, button").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="7").tap()
    finished(page)
    row = dr.export_trials(study).iloc[0]
    assert (row["response"], row["input"], row["phone"]) == ("7", "touch", True)


def test_a_phone_is_turned_away_before_consent_where_the_study_says_so(open_page, site, study):
    page = open_page(**PHONE)
    page.goto(site(study, screen={"phones": False}, recruit={"codes": {"device": "TOOSMALL"}}))
    expect(page.get_by_text("needs a computer")).to_be_visible()
    expect(page.locator("dd")).to_have_text("TOOSMALL")
    assert dr.check_study(study).participants_so_far == 0


def test_a_right_to_left_study_is_mirrored_but_its_image_is_not(page, site, study):
    words = {"language": "ar", "agree": "أوافق", "start": "ابدأ", "participant": "رقمك"}
    task = {
        "question": "ما هذا الرقم؟",
        "labels": dict(zip("0123456789", "٠١٢٣٤٥٦٧٨٩", strict=True)),
    }
    page.goto(site(study, **SHORT, words=words, task=task))
    click(page, "أوافق")
    click(page, "ابدأ")
    wait_for(page, 1)
    assert page.evaluate("[document.documentElement.lang, document.dir]") == ["ar", "rtl"]
    expect(page.get_by_role("heading")).to_have_text(task["question"])
    places = [button.bounding_box()["x"] for button in page.get_by_role("button").all()]
    assert places == sorted(places, reverse=True)
    opened, trials = first_list(study)
    assert np.array_equal(on_screen(page)[0], enlarged(opened.items[trials[0].stimulus].path, 8))
    click(page, task["labels"]["3"])
    wait_for(page, 2)
    for key in ("ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    type_answers(page, "7", first=3)
    expect(page.get_by_text("رقمك")).to_be_visible()
    assert dr.export_trials(study)["response"].tolist() == ["3", "1", "7"]


def test_the_best_can_be_taken_back_and_free_labels_must_differ(page, site, tmp_path):
    stimuli = make_set(tmp_path / "set", some_classes(1) * 3)
    folder = dr.init_study("dujmovic-best-worst", tmp_path / "study", stimuli=stimuli)
    free = {"task": {"kind": "free_labels", "question": "What is it?", "answers": 2}}
    levels = {
        "group": {},
        "free": free | {"trials": {"per_participant": 1}, "instructions": "Now type."},
    }
    factors = {"part": {"vary": "blocks", "levels": levels}}
    begin(page, site(folder, factors=factors, order={"blocks": "listed"}, trials={"blank_ms": 0}))
    wait_for(page, 1)
    for key, heading in [("1", "least"), ("1", "most"), ("3", "least")]:
        page.keyboard.press(key)
        expect(page.get_by_role("heading")).to_contain_text(heading)
    page.keyboard.press("1")
    expect(page.get_by_text("Now type.")).to_be_visible()
    click(page, "Continue")
    wait_for(page, 2)
    page.keyboard.type("=Cat\n =cat\n")
    expect(page.get_by_role("alert")).to_contain_text("a different label")
    page.get_by_label("Label 2").fill("<b>猫</b>")
    click(page, "Next")
    finished(page)
    options = first_list(folder)[1][0].options
    table = dr.export_trials(folder)[["block", "question", "response"]]
    assert table.to_numpy().tolist() == [
        ["group", "best", options[2]],
        ["group", "worst", options[0]],
        ["free", "free_1", "=Cat"],
        ["free", "free_2", "<b>猫</b>"],
    ]


def test_new_kinds_of_task_run_on_the_pages_own_widgets(page, site, tmp_path, monkeypatch):
    register_new_kinds(monkeypatch)
    stimuli = make_set(tmp_path / "set", some_classes(4) * 2)
    folder = dr.init_study("zhou-1", tmp_path / "study", stimuli=stimuli)
    levels = {
        "odd": {"task": {"kind": "odd_one_out"}},
        "rank": {"task": {"kind": "top_three", "options": 4}},
    }
    design = {
        "factors": {"part": {"vary": "blocks", "levels": levels}},
        "order": {"blocks": "listed"},
    }
    begin(page, site(folder, trials={"per_participant": 1, "blank_ms": 0}, **design))
    wait_for(page, 1)
    assert page.locator("button canvas.stimulus").count() == 3
    page.keyboard.press("2")
    click(page, "Continue")
    wait_for(page, 2)
    # The third press takes the second choice back.
    for key, heading, marked in [
        ("4", "next", 1),
        ("1", "third", 2),
        ("1", "next", 1),
        ("2", "third", 2),
    ]:
        page.keyboard.press(key)
        expect(page.get_by_role("heading")).to_contain_text(heading)
        expect(page.get_by_role("button", pressed=True)).to_have_count(marked)
    page.keyboard.press("3")
    finished(page)
    odd, rank = first_list(folder)[1]
    expected = [odd.options[1], rank.options[3], rank.options[1], rank.options[2]]
    assert dr.export_trials(folder)["response"].tolist() == expected
