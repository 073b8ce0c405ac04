"""Pausing, going on from checkpoints, populations, and the disk that all that takes."""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import pytest
from gpus import Gpus
from namespaces import mounted
from support import FOREVER, column, hold, python, sh, wait_until

TRAINER = [sys.executable, "-S", Path(__file__).with_name("trainer.py")]
ASHA = "--stopping asha --checkpoints --min-step 2 --reduction 2"
PBT = "--search pbt --interval 2 -p x=0.0..1.0 -p waits_at=2 --seed 1"
ENDLESS = "while :; do echo epoch=$((i += 1)) loss={x}; sleep 0.02; done"


def saved(besom, trial, name="model.json"):
    (path,) = besom.folder.glob(f"besom-runs/*/trials/{trial}/checkpoint/{name}")
    return json.loads(path.read_text())


def having_checkpoints(home):
    return sorted(int(path.parts[-3]) for path in home.glob("*/trials/*/checkpoint/weights"))


def by_epoch(trial):
    """The x of each of its epochs, by its schedule."""
    values = []
    for stage in trial["schedule"]:
        until = stage["until_step"] or trial["reports"]
        values += [stage["params"]["x"]] * (until - len(values))
    return values


def check_books(besom):
    """Every result is the one that its values, its checkpoint and its curve lead to."""
    assert not besom.lines("torn")
    trials = besom.trials("--curves")
    for trial in trials:
        assert trial["state"] in ("done", "pruned"), trial
        values = (
            by_epoch(trial) if "schedule" in trial else [trial["params"]["x"]] * trial["reports"]
        )
        means = [sum(values[:n]) / n for n in range(1, len(values) + 1)]
        assert trial["curve"] == [[n, mean] for n, mean in enumerate(means, 1)]
        assert trial["value"] == trial["metrics"]["loss"] == means[-1]
        if trial["state"] == "done":
            assert len(values) == trial["params"].get("epochs", 9)
    return trials


@pytest.mark.parametrize("order", ["save", "report"])
def test_asha_pauses_a_trial_and_promotes_it_later(besom, order):
    script = f"-p order={order} -p epochs=12 -p waits_at=2 -p spared=1"
    run = besom.run(f"{ASHA} -p x=1..6 --search grid {script}", TRAINER)
    trials = check_books(besom)
    assert "trial 2 paused" in run.err
    assert trials[1]["attempts"] > 1
    assert trials[5]["state"] == "pruned"
    assert saved(besom, 2) == [2] * trials[1]["reports"]


def test_a_paused_trial_says_why_and_outlasts_a_stop(besom):
    script = f"""
        [ {{x}} = 3 ] && {{ {hold("go")}; }}
        for i in 1 2 3 4; do
            echo epoch=$i loss={{x}}
            [ {{x}} = 2 -a $i = 2 ] && echo $i > {{checkpoint_dir}}/epoch && {FOREVER}
        done; true"""
    tuner = besom.start_run(f"{ASHA} -p x=1..3 --search grid", sh(script))
    besom.await_trials(paused=1, running=1)
    assert "trial 2 waits: paused at step 2, where it is not among the best" in besom("why").out
    besom("stop")
    tuner.wait()
    assert besom.trials()[1]["state"] == "paused"
    besom.touch("go")
    besom("resume")
    assert column(besom.trials(), "state")[:2] == ["done", "pruned"]


def test_pausing_a_script_that_saves_nothing_is_remarked_on(besom):
    script = f"[ {{x}} != 1 ] || exec seq -f 'epoch=%g loss=1' 30; {ENDLESS}"
    run = besom.run(f"{ASHA} -p x=1..3 --search grid", sh(script))
    assert "left no whole checkpoint in BESOM_CHECKPOINT_DIR" in run.err


def test_a_checkpoint_in_doubt_that_loads_after_all_keeps_its_curve(besom):
    # The first member saves its last step as it is stopped, and has to be killed.
    script = f"""saved={{checkpoint_dir}}/saved; [ -e $saved ] && exit; echo 1 >$saved
        [ {{trial}} != 1 ] || trap 'echo 2 >$saved; {FOREVER}' TERM
        echo epoch=1 loss={{trial}}; echo epoch=2 loss={{trial}}
        [ {{trial}} != 1 ] || {{ sleep 0.1; echo 3 >>$saved; {FOREVER}; }}"""
    run = besom.run(f"{PBT} --trials 2 --grace 0.3", sh(script))
    assert "left no whole checkpoint" in run.err
    first = besom.trials("--curves")[0]
    assert (first["state"], first["curve"]) == ("done", [[1, 1], [2, 1]])


@pytest.mark.parametrize("counter", ["epoch=$i", ""])
def test_an_interrupted_trial_goes_on_where_it_was(besom, counter):
    script = f"""
        i=$(cat {{checkpoint_dir}}/epoch 2>/dev/null || echo 0)
        while [ $i -lt 4 ]; do
            i=$((i + 1)); echo $i > {{checkpoint_dir}}/epoch; echo {counter} loss=$((10 - i))
            [ $i = 2 ] && {{ {hold("never")}; }}
        done; true"""
    tuner = besom.start_run("--checkpoints --score best", sh(script))
    besom.await_reports(2)
    tuner.interrupt()
    tuner.wait(130)
    besom("resume")
    (trial,) = besom.trials("--curves")
    assert trial["curve"] == [[1, 9], [2, 8], [3, 7], [4, 6]]
    assert (trial["value"], trial["reports"], trial["attempts"]) == (6, 4, 2)


def test_the_best_of_a_thinned_curve_outlasts_resumes(besom):
    script = f"""
        echo >> {{checkpoint_dir}}/attempts
        case $(wc -l < {{checkpoint_dir}}/attempts) in
        1) seq 12000 | sed 's/.*/epoch=& loss=5/; 2s/5$/1/' ;;
        2) echo epoch=12001 loss=4 ;;
        3) echo epoch=12002 loss=3; exit ;;
        esac; {FOREVER}"""
    tuner = besom.start_run("--checkpoints --score best --grace 0", sh(script))
    for reports in (12000, 12001):
        besom.await_reports(reports)
        tuner.interrupt()
        tuner.wait(130)
        tuner = besom.start("resume")
    tuner.wait()
    (trial,) = besom.trials("--curves")
    assert [2, 1] not in trial["curve"], "the best was not thinned away"
    assert (trial["value"], trial["reports"], trial["attempts"]) == (1, 12002, 3)


def test_a_trial_whose_gpu_is_drained_goes_on_where_it_was(besom):
    Gpus(besom, 2)
    script = f"""
        echo $CUDA_VISIBLE_DEVICES >> gpus; saved={{checkpoint_dir}}/epoch
        if [ -e $saved ]; then echo epoch=$(($(cat $saved) + 1)) loss=7; exit; fi
        echo epoch=1 loss=5; echo 2 > $saved; echo epoch=2 loss=6; {FOREVER}"""
    tuner = besom.start_run("--checkpoints --score best --retries 0", sh(script))
    besom.await_reports(2)
    besom("gpu drain 0 --now")
    tuner.wait()
    (trial,) = besom.trials("--curves")
    assert besom.lines("gpus") == ["0", "1"]
    assert trial["curve"] == [[1, 5], [2, 6], [3, 7]]
    assert (trial["state"], trial["value"], trial["attempts"]) == ("done", 5, 2)


def test_a_last_report_that_a_crash_kept_from_the_store_still_counts(besom):
    script = f"""
        [ -e {{checkpoint_dir}}/over ] && exit
        echo epoch=1 loss=9; {hold("go")}
        touch {{checkpoint_dir}}/over; echo epoch=2 loss=1; echo > printed; {FOREVER}"""
    tuner = besom.start_run("--checkpoints", sh(script))
    besom.await_reports(1)
    besom.spawn("kill", "-STOP", tuner.pid).wait()
    besom.touch("go")
    besom.await_lines("printed")
    tuner.kill()
    besom("resume")
    assert besom.trials("--curves")[0]["curve"] == [[1, 9], [2, 1]]
    assert besom("best --json").json["value"] == 1


@pytest.mark.parametrize("order", ["save", "report"])
def test_a_population_clones_only_whole_checkpoints_and_keeps_those_in_use(besom, order):
    flags = f"{PBT} --trials 5 -j 2 --keep-checkpoints 1 -p order={order} -p bytes=3000000"
    run = besom.run(flags, TRAINER)
    trials = check_books(besom)
    assert column(trials, "state") == ["done"] * 5
    assert max(len(trial["schedule"]) for trial in trials) > 1

    best = besom("best --json").json
    assert having_checkpoints(besom.folder / "besom-runs") == [best["id"]]
    assert saved(besom, best["id"]) == by_epoch(best)
    assert "by this schedule:" in run.out
    assert "the end" in besom("best").out


def test_a_report_of_the_loaded_checkpoint_is_no_training(besom):
    besom.run(f"{PBT} --trials 4 -j 4 -p epochs=6 -p restates=1", TRAINER)
    assert max(len(trial["schedule"]) for trial in check_books(besom)) > 1


def test_a_member_that_quits_early_does_not_end_the_generations(besom):
    besom.write("pbt.yaml", "points: [{x: 1.0}]")
    besom.run(f"pbt.yaml {PBT} --trials 5 -j 3 -p quits_above=0.9999", TRAINER)
    assert besom.trials()[0]["reports"] == 1
    assert max(len(trial["schedule"]) for trial in besom.trials()) > 1


def test_a_population_whose_script_never_saves_fails_at_once(besom):
    run = besom.run(f"{PBT} --trials 2 -j 2", sh(ENDLESS), status=1)
    assert "no member left a whole checkpoint" in run.err


def test_a_failed_trial_keeps_its_checkpoint_while_resume_would_run_it_again(besom):
    script = "cd {checkpoint_dir}; [ -e weights ] && echo loss=1 || { touch weights; exit 1; }"
    besom.run("--checkpoints --keep-checkpoints 1", sh(script), status=1)
    besom("resume")


def test_a_clone_keeps_fixed_values_and_constraints(besom):
    besom.write(
        "pbt.yaml",
        """
        parameters: {x: 0.0..1.0, width: 1..1000, epochs: 12, train_s: 0.03, save_s: 0}
        constraints: [x > 0.2]
        pbt: {interval: 2, fixed: width}
        """,
    )
    besom.run("pbt.yaml --search pbt --trials 4 -j 4 -p waits_at=2 --seed 1", TRAINER)
    stages = [trial["schedule"] for trial in check_books(besom)]
    assert max(map(len, stages)) > 1
    for schedule in stages:
        assert len({stage["params"]["width"] for stage in schedule}) == 1
        assert all(stage["params"]["x"] > 0.2 for stage in schedule)


@pytest.mark.parametrize("ending", ["set time=0.1", "stop"])
def test_a_population_that_is_cut_short_has_a_result_and_can_go_on(besom, ending):
    tuner = besom.start_run(f"{PBT} --trials 3 -p epochs=12 -p held_at=3", TRAINER)
    wait_until(lambda: "paused" in tuner.err, "a pause")
    besom(ending)
    tuner.wait()
    assert besom("best --json").json["state"] == "pruned"
    besom.touch("go")
    besom("resume --time 1h -j 3")
    assert column(check_books(besom), "state") == ["done"] * 3


@pytest.mark.parametrize("flags", [PBT, f"{ASHA} -p x=0.0..1.0"], ids=["pbt", "asha"])
def test_kill_9_while_pausing_and_cloning_loses_nothing(besom, flags):
    luck = random.Random(0)
    quick = "-p train_s=0.03 -p save_s=0.01 -p epochs=12 -p bytes=1000000 -p held_at=11"
    tuner = besom.start_run(f"{flags} {quick} --trials 8 -j 3 --seed 1", TRAINER)
    shown, kills = {}, 0

    def is_ripe():
        is_held = kills < 2 and (besom.folder / "held").exists()
        return "paused" in tuner.err or is_held or not tuner.is_running

    while tuner.is_running and kills < 25:
        wait_until(is_ripe, "a pause")
        time.sleep(luck.uniform(0, 0.15))
        if tuner.is_running:
            tuner.kill()
            kills += 1
            shown |= {trial["id"]: trial for trial in besom.trials("--state done,pruned")}
            if kills == 2:
                besom.touch("go")
            tuner = besom.start("resume")
    tuner.wait()
    assert kills > 1
    assert len(check_books(besom)) == 8
    assert all(besom.trials()[number - 1] == trial for number, trial in shown.items())


# Gradient descent with noisy gradients, in expectation: long steps get near, and short ones settle.
# A member of a population saves at the end of each generation, and waits there to be paused.
DESCENT = """
    import json, os, signal, sys
    path = os.environ["BESOM_CHECKPOINT_DIR"] + "/state"
    rate = json.loads(os.environ["BESOM_PARAMS"])["rate"]
    epoch, errors = json.load(open(path)) if os.path.exists(path) else (0, [1e3] * 3)
    while epoch < 24:
        for _ in range(10):
            errors = [(1 - rate * h) ** 2 * e + rate**2 * h for e, h in zip(errors, (1, 0.5, 0.25))]
        epoch += 1
        print(f"epoch={epoch} loss={sum(errors)}")
        if "pbt" in sys.argv and epoch % 2 == 0 and epoch < 24:
            with open(path, "w") as file:
                json.dump([epoch, errors], file)
            signal.pause()
"""


@pytest.mark.heavy
def test_pbt_beats_random_search_on_the_same_epochs_where_the_schedule_matters(besom):
    def best(search, seed, more=""):
        flags = f"--search {search} {more} -p rate=log:1e-3..1.0 --pass none --seed {seed}"
        besom.run(f"{flags} --trials 8 -j 8", [*python(DESCENT), search])
        assert sum(column(besom.trials(), "reports")) == 8 * 24
        return besom("best --json").json["value"]

    ratios = [best("pbt", s, "--interval 2") / best("random", s) for s in range(5)]
    assert statistics.median(ratios) < 0.7


def test_nothing_is_deleted_unless_asked(besom):
    besom.run("-p x=1..5 --checkpoints", sh("touch {checkpoint_dir}/weights; echo loss={x}"))
    assert having_checkpoints(besom.folder / "besom-runs") == [1, 2, 3, 4, 5]
    besom("resume --keep-checkpoints 1")
    assert having_checkpoints(besom.folder / "besom-runs") == [besom("best --json").json["id"]]


def test_a_resume_also_tidies_after_a_trial_that_was_stopped_for_good(besom):
    script = sh(f"touch {{checkpoint_dir}}/weights; echo loss={{x}}; [ {{x}} != 1 ] || {FOREVER}")
    tuner = besom.start_run("-p x=1..3 --search grid", script)
    besom.await_reports(1)
    besom("stop --trial 1")
    tuner.wait()
    besom("resume --keep-checkpoints 1")
    assert having_checkpoints(besom.folder / "besom-runs") == [2]


def test_deleting_spares_the_front_and_follows_no_link(besom):
    (besom.folder / "data").mkdir()
    besom.touch("data/precious")
    script = """
        touch {checkpoint_dir}/weights; ln -s "$PWD/data" {checkpoint_dir}/data
        echo a={x} b=$(( {x} > 3 ? 9 : 4 - {x} ))"""
    besom.run("-p x=1..6 --search grid --minimize a --minimize b --keep-checkpoints 1", sh(script))
    assert having_checkpoints(besom.folder / "besom-runs") == [1, 2, 3]
    assert (besom.folder / "data/precious").exists()


TEN_MEGABYTES = sh("head -c 10M /dev/zero > {checkpoint_dir}/weights && echo loss={x}")


@pytest.fixture
def tight_disk(besom):
    tmpfs = ["mount", "-t", "tmpfs", "-o", "size=64m", "none"]
    with mounted(besom, *tmpfs, at=besom.folder / "besom-runs") as disk:
        yield disk


def test_keeping_the_best_two_fits_a_nearly_full_disk(tight_disk):
    besom, disk = tight_disk
    besom.run("-p x=1..50 --search random -j 4 --keep-checkpoints 2", TEN_MEGABYTES)
    assert besom.status()["trials"]["done"] == 50
    assert having_checkpoints(disk) == sorted(column(besom.trials("--top 2"), "id"))


def test_low_disk_space_holds_launches_and_says_why(tight_disk):
    besom, disk = tight_disk
    (disk / "ballast").write_bytes(bytes(30 << 20))
    tuner = besom.start_run("-p x=1..4 --checkpoints", TEN_MEGABYTES)
    tuner.await_err("disk space is low")
    assert "and a checkpoint takes 10 MB" in besom("why").out
    wait_until(lambda: set(column(besom.trials(), "state")) == {"done"}, "no trial to be running")
    (disk / "ballast").unlink()
    tuner.wait()
    assert besom.status()["trials"]["done"] == 4
