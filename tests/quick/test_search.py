"""The real search on replayed timings. Published figures are single users' reports on Radeons."""

import pytest
from msgspec.structs import replace

from radtune.comfy.server import ServerLostError
from radtune.core.errors import RadtuneError
from radtune.tuning import wording
from radtune.tuning.evidence import claim
from radtune.tuning.logbook import Logbook
from radtune.tuning.records import Config, Rule, Run
from radtune.tuning.results import Result
from support.replay import Replay, site, values_of

ON, OFF = {"library": "on"}, {"library": "off"}
ROCM = {"miopen": True, "start": {"find_mode": "2"}, "candidates": values_of("find_mode")[:3]}


@pytest.fixture(autouse=True)
def quick_logbook(request, monkeypatch):
    if "resum" not in request.node.name:
        monkeypatch.setattr("radtune.tuning.logbook.save_record", lambda *_: None)


def by_library(on, off):
    return lambda _, knobs: on if knobs["library"] == "on" else off


def as_result(lab, confirmed):
    return Result(
        time="",
        library="MIOpen",
        stamp={},
        versions={},
        workload="",
        speedup=confirmed.speedup,
        config=lab.course.config(confirmed.lineup),
        choices=wording.choices(lab.course, confirmed, "MIOpen"),
        rejected=wording.rejections(lab.course, "MIOpen"),
        notes=wording.notes(lab.course, confirmed, "MIOpen"),
        trials=list(lab.bench.trials.values()),
    )


def test_the_upscale_that_miopen_makes_six_times_as_fast(tmp_path):
    lab = Replay([site("upscale")], by_library(1.84, 11.95))
    confirmed = lab.tune(tmp_path, **ROCM)
    assert (lab.chosen, confirmed.speedup) == ({"upscale": ON}, pytest.approx(6.5, rel=0.05))


def test_the_same_upscale_eight_times_as_slow_on_the_next_rocm(tmp_path):
    lab = Replay([site("upscale")], by_library(81.14, 10))
    confirmed = lab.tune(tmp_path, **ROCM)
    assert (lab.chosen, confirmed.lineup.process, confirmed.speedup) == ({"upscale": {}}, {}, 1)
    assert as_result(lab, confirmed).headline == "Already as fast as we can make it."


def test_a_recheck_follows_that_reversal_sooner_than_a_full_run(tmp_path):
    sites = [
        site("sampling", attention="sub_quad pytorch split"),
        site("upscale", dtype="fp32 fp16", layout="a b"),
    ]

    def stack(on):
        return lambda stage, knobs: 5 if stage == "sampling" else on if knobs["library"] == "on" else 11.95

    terms = ROCM | {"candidates": values_of("find_mode")[:3] + values_of("blas", "pinned_memory")}
    before = Replay(sites, stack(1.84))
    previous = as_result(before, before.tune(tmp_path, **terms))
    assert before.chosen["upscale"] == ON
    after, afresh = Replay(sites, stack(81.14)), Replay(sites, stack(81.14))
    after.tune(tmp_path, previous=previous, **terms)
    afresh.tune(tmp_path, **terms)
    assert after.chosen == afresh.chosen == {"sampling": {}, "upscale": {}}
    assert after.clock < afresh.clock / 2


def searching_for(seconds):
    def times(_, knobs):
        if knobs["library"] == "off":
            return 12
        return 8 if knobs["find_mode"] == "2" and "preparing" not in knobs else (5, seconds)

    return times


def test_a_37_minute_search_is_cut_off_and_fast_mode_wins(tmp_path):
    lab = Replay([site("vae_decode")], searching_for(37 * 60))
    confirmed = lab.tune(tmp_path, **ROCM)
    assert (lab.chosen, confirmed.lineup.process) == ({"vae_decode": ON}, {"find_mode": "2"})
    assert lab.clock < 37 * 60
    assert "did not finish" in as_result(lab, confirmed).rejected[0].sentence


def test_a_user_who_already_waits_for_that_search_is_moved_to_fast_mode_if_sizes_vary(tmp_path):
    lab = Replay([site("vae_decode", library="on off")], searching_for(37 * 60))
    confirmed = lab.tune(tmp_path, sizes="many", **ROCM | {"start": {}})
    assert (lab.chosen, confirmed.lineup.process) == ({"vae_decode": {}}, {"find_mode": "2"})


def test_with_a_thorough_budget_the_search_runs_once_and_fast_mode_replays_it(tmp_path):
    def times(stage, knobs):
        replays = knobs["find_mode"] == "2-after-1" and knobs["library"] == "on"
        return (5, 37 * 60) if replays else searching_for(37 * 60)(stage, knobs)

    lab = Replay([site("vae_decode")], times)
    confirmed = lab.tune(tmp_path, budget=2400, **ROCM | {"candidates": values_of("find_mode")})
    assert (confirmed.lineup.process, confirmed.speedup) == (
        {"find_mode": "2-after-1"},
        pytest.approx(2.4, rel=0.05),
    )


@pytest.mark.parametrize(("sizes", "setting"), [("one", ON), ("many", {})])
def test_the_winner_depends_on_how_often_shapes_repeat(tmp_path, sizes, setting):
    lab = Replay([site("vae_decode")], by_library((0.092, 2.433), (0.218, 0.268)))
    lab.tune(tmp_path, sizes=sizes, miopen=True)
    assert lab.chosen == {"vae_decode": setting}


def test_each_stage_gets_its_own_choice_and_knobs_that_win_only_together_are_found(tmp_path):
    def times(stage, knobs):
        if stage == "vae_decode":
            return 5 if knobs["library"] == "on" else 1
        return {("off", "fp32"): 4, ("on", "fp32"): 5, ("off", "fp16"): 4.5, ("on", "fp16"): 1}[
            knobs["library"], knobs["dtype"]
        ]

    lab = Replay([site("vae_decode"), site("upscale", dtype="fp32 fp16")], times)
    lab.tune(tmp_path)
    assert lab.chosen == {"vae_decode": {}, "upscale": {"library": "on", "dtype": "fp16"}}


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.25])
def test_identical_candidates_on_a_noisy_machine_rarely_change_anything(tmp_path, noise):
    sites = [site(stage, layout="a b", attention="a b c") for stage in ("sampling", "vae_decode", "upscale")]
    changed = 0
    for seed in range(100):
        lab = Replay(sites, lambda *_: 1, noise=noise, seed=seed)
        confirmed = lab.tune(tmp_path, budget=2400, candidates=values_of("blas", "pinned_memory"))
        changed += bool(confirmed.lineup.process or any(lab.chosen.values()))
    assert changed <= 5


def test_a_real_gain_is_still_found_on_a_noisy_machine(tmp_path):
    labs = [Replay([site("upscale")], by_library(1, 1.5), noise=0.1, seed=seed) for seed in range(50)]
    assert sum(lab.tune(tmp_path).speedup > 1 for lab in labs) >= 45


def test_a_slow_spell_does_not_inflate_the_claim():
    assert claim([8, 8.1, 8.2, 11, 11, 11], [4, 4, 4, 4, 4, 4]) == 2
    assert claim([8, 8, 8], [2, 4, 4]) == 2


def test_a_broken_default_gives_way_to_a_slower_setting(tmp_path):
    lab = Replay([site("vae_decode", library="on off")], by_library(1, 9), by_library("noise", None))
    result = as_result(lab, lab.tune(tmp_path))
    assert (result.config.rules[0].safe, result.choices[0].why, result.choices[0].before) == (
        OFF,
        "correctness",
        [],
    )


def test_a_vae_that_overflows_in_its_own_type_is_run_in_fp32(tmp_path):
    lab = Replay(
        [site("vae_decode", dtype="fp16 fp32")],
        lambda *_: 1,
        lambda _, k: "NaN" if k["dtype"] == "fp16" else None,
    )
    assert (lab.tune(tmp_path).was_broken, lab.chosen) == (True, {"vae_decode": {"dtype": "fp32"}})


def test_a_process_that_is_wrong_after_a_reload_is_replaced_whatever_the_budget(tmp_path):
    def fault(_, knobs):
        return "wrong colours" if knobs["reloaded"] and knobs["dynamic_vram"] == "on" else None

    lab = Replay([site("sampling")], lambda _, knobs: 1 if knobs["dynamic_vram"] == "on" else 2, fault)
    confirmed = lab.tune(tmp_path, budget=1, candidates=values_of("blas", "dynamic_vram"))
    assert (confirmed.lineup.process, lab.searched.needed, confirmed.was_broken) == (
        {"dynamic_vram": "off"},
        ("dynamic_vram",),
        True,
    )
    with pytest.raises(RadtuneError, match="wrong colours"):
        lab.tune(tmp_path, candidates=values_of("blas"))


def test_a_faster_process_that_is_wrong_after_a_reload_is_not_chosen(tmp_path):
    def fault(_, knobs):
        return "wrong colours" if knobs["reloaded"] and knobs["blas"] == "lt" else None

    lab = Replay(
        [site("sampling")], lambda _, k: (1 if k["blas"] == "lt" else 2) + (k["pinned_memory"] == "on"), fault
    )
    assert lab.tune(tmp_path, candidates=values_of("blas", "pinned_memory")).lineup.process == {
        "pinned_memory": "off"
    }


def test_a_process_in_which_a_stage_cannot_be_found_again_does_not_win_unchecked(tmp_path):
    lab = Replay([site("sampling")], lambda _, knobs: 1 if knobs["blas"] == "lt" else 2)
    reach = lab.next_site
    lab.next_site = lambda config, passed, limit: reach(
        config, {"sampling"} if config.process else passed, limit
    )
    result = as_result(lab, lab.tune(tmp_path, candidates=values_of("blas")))
    assert (result.config.process, "could not be checked" in result.rejected[0].sentence) == ({}, True)


@pytest.mark.parametrize("in_use", [False, True])
def test_lower_precision_is_given_up_until_the_final_image_keeps_40_db(tmp_path, in_use):
    sites = [site(stage, dtype="fp32 bf16") for stage in ("vae_decode", "upscale")]
    lab = Replay(
        sites, lambda _, k: 1 if k["dtype"] == "bf16" else 2, decibels=lambda s: 37 if s["vae_decode"] else 50
    )
    rules = tuple(Rule(s.stage, s.architecture, "another", s.size, {"dtype": "bf16"}, {}) for s in sites)
    confirmed = lab.tune(tmp_path, present=Config({}, rules if in_use else ()))
    assert (lab.chosen, confirmed.was_broken) == ({"vae_decode": {}, "upscale": {"dtype": "bf16"}}, in_use)


def test_a_launch_that_cannot_finish_one_run_is_rescued(tmp_path):
    def crash(_, knobs):
        if knobs["pinned_memory"] == "on":
            raise ServerLostError("ComfyUI ended with exit code 5.")

    start = {"pinned_memory": "on"}
    lab = Replay([site("sampling")], lambda _, knobs: 1 if knobs["pinned_memory"] == "on" else 2, crash)
    confirmed = lab.tune(tmp_path, start=start, present=Config(start), candidates=values_of("pinned_memory"))
    assert (confirmed.lineup.process, confirmed.was_broken) == ({"pinned_memory": "off"}, True)


def test_one_failed_run_does_not_end_the_search(tmp_path):
    lab = Replay([site("sampling")], lambda _, knobs: 1 if knobs["blas"] == "lt" else 2)
    run, failures = lab.run, [Run(problem="a passing fault")]
    lab.run = lambda *args: failures.pop() if failures else run(*args)
    assert lab.tune(tmp_path, candidates=values_of("blas")).lineup.process == {"blas": "lt"}


def test_a_recheck_drops_a_launcher_setting_that_now_spoils_the_gain(tmp_path):
    def stack(lt):
        return lambda _, knobs: (1 if knobs["library"] == "on" else 2) * (lt if knobs["blas"] == "lt" else 1)

    before, after = Replay([site("upscale")], stack(0.5)), Replay([site("upscale")], stack(3))
    previous = as_result(before, before.tune(tmp_path, candidates=values_of("blas")))
    confirmed = after.tune(tmp_path, previous=previous, start=previous.config.process)
    assert (previous.config.process, confirmed.lineup.process, after.chosen) == (
        {"blas": "lt"},
        {},
        {"upscale": ON},
    )


def test_resuming_does_not_blame_the_setting_in_daily_use_for_one_shutdown(tmp_path, monkeypatch):
    def objection_after_reboot(boot):
        logbook = Logbook(tmp_path / "logbook.json", "stack", "task")
        with logbook.running("daily", optional=False):
            left = (tmp_path / "logbook.json").read_bytes()
        (tmp_path / "logbook.json").write_bytes(left)
        monkeypatch.setattr("psutil.boot_time", lambda: boot)
        return Logbook(tmp_path / "logbook.json", "stack", "task").objection("daily")

    assert [objection_after_reboot(boot) for boot in (100.0, 200.0)] == [
        None,
        "the PC went down while it ran",
    ]


def test_tuning_again_keeps_what_is_in_use_and_other_models_rules(tmp_path):
    first = Replay([site("upscale")], by_library(1, 3))
    (rule,) = as_result(first, first.tune(tmp_path)).config.rules
    other = replace(rule, stage="sampling", model="another")
    again = Replay([site("upscale")], by_library(1, 3))
    result = as_result(again, again.tune(tmp_path, present=Config({}, (rule, other))))
    assert (result.speedup, result.config.rules) == (1, (rule, other))


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_run_that_was_cut_short_resumes_without_its_culprit(tmp_path, monkeypatch, rebooted):
    sites, saved = [site("sampling"), site("upscale", dtype="fp32 fp16")], []

    def power_cut(stage, knobs):
        if knobs.get("dtype") == "fp16":
            saved.append((tmp_path / "logbook.json").read_bytes())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Replay(sites, by_library(1, 2), power_cut).tune(tmp_path)
    (tmp_path / "logbook.json").write_bytes(saved[0])
    if rebooted:
        monkeypatch.setattr("psutil.boot_time", lambda: 0.0)
    lab = Replay(sites, by_library(1, 2))
    lab.tune(tmp_path)
    assert lab.chosen == {"sampling": ON, "upscale": ON}
    assert not [knobs for _, knobs in lab.tried if knobs.get("dtype") == "fp16"]
    assert sum(stage == "sampling" for stage, _ in lab.tried) <= 3  # Checked again, but not raced again.
    later = Replay(sites, by_library(1, 2))
    later.tune(tmp_path)
    assert any(k.get("dtype") == "fp16" and k["library"] == "on" for _, k in later.tried) != rebooted
