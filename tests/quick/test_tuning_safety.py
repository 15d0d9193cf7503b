"""The command line and the real tuner, on replayed times: consent, re-checks and damaged records."""

import io
import json
import subprocess
import sys

import pytest

from radtune.core.files import data_folder_for
from support.replayed_install import ReplayedInstall, make_graph
from support.standins import png, write, write_json

SAMPLER = "Sampler & <b>preview"
BOTH_MODELS = {"a.safetensors", "b.safetensors"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    with ReplayedInstall(tmp_path).replaying() as replayed:
        monkeypatch.setattr("radtune.cli.tuning.detect", lambda: replayed.machine)
        yield replayed


@pytest.fixture
def tune(radtune, install, tmp_path):
    def run_tune(graph, *args, code=0):
        path = write_json(tmp_path / f"{graph['0']['inputs']['name'][0]}.json", graph)
        return radtune("tune", install.root, "--workflow", path, "--budget", "1", "--yes", *args, code=code)

    return run_tune


@pytest.fixture
def set_stdin(monkeypatch):
    def set_input(text, *, is_terminal=True):
        stream = io.StringIO(text)
        stream.isatty = lambda: is_terminal
        monkeypatch.setattr("sys.stdin", stream)

    return set_input


def get_policy_path(install):
    return install.root / "custom_nodes/radtune_node/policy.json"


def get_tuned_models(install):
    """The models that have a speed setting in the installed policy."""
    rules = json.loads(get_policy_path(install).read_text())["rules"]
    return {rule["architecture"] for rule in rules if rule["setting"] != rule["safe"]}


def get_messages(answer, finding_id):
    return "\n".join(finding["message"] for finding in answer["findings"] if finding["id"] == finding_id)


def delete_consent_records(install):
    """Leave the runs as they were stored before Radtune recorded consent."""
    for path in data_folder_for(install.root).glob("results/*/consent.json"):
        path.unlink()


def test_a_third_party_output_node_does_not_run_whatever_its_name(install, tune):
    assert tune(make_graph("a", "Render", "Glow", "Webhook", "Webhook"))["workload"] == "your workflow"
    assert install.executed_nodes == {"Checkpoint", "Render", "Glow", "RadtuneSink"}


@pytest.mark.parametrize(("text", "is_terminal"), [("y\n", False), ("n\n", True), ("", True)])
def test_yes_does_not_allow_an_output_node_that_computes(install, tune, set_stdin, text, is_terminal):
    set_stdin(text, is_terminal=is_terminal)
    assert f'--allow-node "{SAMPLER}"' in tune(make_graph("a", SAMPLER), code=2)["error"]
    assert install.executed_nodes == set()


def test_an_answer_on_the_terminal_is_kept_for_the_recheck_only(install, tune, radtune, set_stdin):
    set_stdin("y\n")
    tune(make_graph("a", SAMPLER), "--apply")
    install.executed_nodes.clear()
    radtune("tune", install.root, "--recheck")
    assert SAMPLER in install.executed_nodes
    tune(make_graph("b", SAMPLER), code=2)


def test_allow_node_is_kept_for_the_resumed_run(install, tune):
    graph = make_graph("a", SAMPLER, "Webhook", "Glow")
    assert SAMPLER not in tune(graph, "--allow-node", SAMPLER, code=2)["error"]
    install.meddle = lambda _, job: job.cancel()
    tune(graph, "--allow-node", SAMPLER, "--allow-node", "Webhook", code=1)
    install.meddle = lambda *_: None
    assert tune(graph)["workload"] == "your workflow"


@pytest.mark.parametrize(
    ("filters", "replaced_nodes", "expected"),
    [(["Glow"], set(), "built-in"), ([], {"Render"}, "built-in"), ([], set(), "a.safetensors")],
    ids=["custom", "under a stock name", "stock"],
)
def test_an_unattended_tune_runs_no_custom_node(install, radtune, filters, replaced_nodes, expected):
    install.replaced_nodes = replaced_nodes
    png(install.root / "output/new.png", prompt=json.dumps(make_graph("a", "Render", *filters)))
    radtune("tune", install.root, "--budget", "1", "--yes")
    assert install.executed_models == {expected}


def test_a_recheck_asks_about_custom_nodes_that_no_record_allows(install, tune, radtune, set_stdin):
    tune(make_graph("a"), "--apply")
    tune(make_graph("b", "Render", "Glow"), "--apply")
    delete_consent_records(install)
    install.executed_models.clear()
    assert "Glow" in radtune("tune", install.root, "--recheck", "--yes", code=2)["error"]
    assert install.executed_models == set()
    set_stdin("n\n")
    assert len(radtune("tune", install.root, "--recheck")["skipped_runs"]) == 1
    assert install.executed_models == {"a.safetensors"}
    radtune("tune", install.root, "--recheck", "--allow-node", "Glow")
    assert install.executed_models == BOTH_MODELS


def test_a_recheck_covers_every_applied_workload(install, tune, radtune):
    radtune("tune", install.root, "--builtin", "--budget", "1", "--apply")
    for model in "ab":
        tune(make_graph(model), "--apply")
    tune(make_graph("c"))  # Never applied.
    expected_rules = json.loads(get_policy_path(install).read_text())["rules"]
    install.update_torch()
    install.executed_models.clear()

    answer = radtune("tune", install.root, "--recheck", "--apply", "--yes")

    assert install.executed_models == {"built-in", *BOTH_MODELS}
    assert json.loads(get_policy_path(install).read_text())["rules"] == expected_rules
    assert get_messages(answer, "rules-removed") == ""
    status = radtune("status", install.root)
    assert (status["changed"], status["stale_runs"], len(status["source_runs"])) == ([], [], 3)


def test_a_new_winner_of_an_earlier_workload_counts_as_replaced_and_not_as_removed(install, tune, radtune):
    for model in "ab":
        tune(make_graph(model), "--apply")
    install.seconds = lambda _, knobs: 9 if knobs["library"] == "on" else 1

    answer = radtune("tune", install.root, "--recheck", "--apply")

    assert get_messages(answer, "rules-removed") == ""
    assert get_messages(answer, "rules-replaced").count("Upscaling") == 2


def test_status_is_stale_while_one_applied_workflow_is(install, tune, radtune):
    first = tune(make_graph("a"), "--apply")
    install.update_comfyui()
    tune(make_graph("b"), "--apply")
    status = radtune("status", install.root)
    assert status["changed"] == ["ComfyUI 0.33.0 to 0.34.0"]
    assert status["stale_runs"] == [first["run"]]


def test_the_node_of_another_version_is_named_and_a_recheck_replaces_it(install, tune, radtune):
    tune(make_graph("a"), "--apply")
    write(install.root, {"custom_nodes/radtune_node/policy.py": "# An earlier version."})
    assert radtune("status", install.root)["changed"] == ["Radtune's node has an update"]
    radtune("tune", install.root, "--recheck", "--apply")
    assert radtune("status", install.root)["changed"] == []


@pytest.mark.parametrize("damage", ["model", "workflow"])
def test_a_workflow_that_no_longer_runs_is_named_and_the_rest_rechecked(
    install, tune, radtune, set_stdin, damage
):
    tune(make_graph("a"), "--apply")
    last = tune(make_graph("b"), "--apply")
    install.update_comfyui()
    if damage == "model":
        install.missing_models = {"b.safetensors"}
    else:
        write(data_folder_for(install.root), {f"results/{last['run']}/workflow.json": ""})
    set_stdin("n\n")
    assert radtune("tune", install.root, "--recheck", "--apply", code=1)["error"] == "Cancelled."
    assert get_tuned_models(install) == BOTH_MODELS
    answer = radtune("restore", install.root, "--yes")
    assert "b.json" in get_messages(answer, "rules-removed")
    assert get_tuned_models(install) == {"a.safetensors"}
    assert list(radtune("status", install.root)["result"]["skipped_runs"]) == [last["run"]]


def test_the_review_names_every_rule_that_is_removed_or_replaced(install, tune, radtune):
    first = tune(make_graph("a"), "--apply")
    assert get_messages(tune(make_graph("b"), "--apply"), "rules-removed") == ""
    removed = get_messages(radtune("restore", install.root, first["run"], "--dry-run"), "rules-removed")
    assert all(text in removed for text in ("b.json", "SD15 sampling at 512x512", "VAE decode", "MIOpen on"))
    assert "a.json" not in removed
    replaced = get_messages(tune(make_graph("a"), "--pin", "library=off", "--dry-run"), "rules-replaced")
    assert all(text in replaced for text in ("a.json", "MIOpen on, now with"))
    install.update_torch()
    assert "a.json" in get_messages(tune(make_graph("b"), "--dry-run"), "rules-removed")


@pytest.mark.parametrize(
    "content", ["", "\0" * 64, '{"format": 2}', '{"format": 99}', "invalid time"], ids=range(5)
)
def test_a_damaged_result_is_named_and_left_alone(install, radtune, content):
    result = install.tune(budget=1)
    directory = data_folder_for(install.root) / "results"
    if content == "invalid time":
        content = (directory / f"{result.id}.json").read_text().replace(result.time, "soon")
    write(directory, {"2026-01-01T100000.json": content})
    before = (directory / "2026-01-01T100000.json").read_bytes()
    status, history = (radtune(command, install.root) for command in ("status", "history"))
    assert [run["run"] for run in history["runs"]] == [result.id]
    for answer in (status, history):
        assert "2026-01-01T100000.json" in get_messages(answer, "tuning-record-unreadable")
    radtune("tune", install.root, "--recheck", "--apply")
    assert (directory / "2026-01-01T100000.json").read_bytes() == before


def test_a_damaged_policy_fails_neither_status_nor_a_new_tune(install, radtune):
    radtune("tune", install.root, "--budget", "1", "--apply")
    get_policy_path(install).write_text("")
    assert "policy.json" in get_messages(radtune("status", install.root), "tuning-record-unreadable")
    answer = radtune("tune", install.root, "--budget", "1", "--dry-run")
    assert "policy.json" in get_messages(answer, "tuning-record-unreadable")
    assert get_policy_path(install).read_text() == ""


def test_any_start_deletes_the_scratch_of_a_killed_tune_but_not_of_a_live_one(install, radtune, tmp_path):
    orphaned = write(data_folder_for(tmp_path / "other") / "trial", {"models/sdxl.safetensors": "weights"})
    live, survivors = data_folder_for(install.root) / "trial", []

    def start_another_radtune(*_):
        if not survivors:
            subprocess.run(
                [sys.executable, "-m", "radtune", "history", install.root], check=True, capture_output=True
            )
            survivors.append(((live / "paths.yaml").is_file(), orphaned.exists()))

    install.meddle = start_another_radtune
    install.tune(budget=1)
    assert survivors == [(True, False)]
