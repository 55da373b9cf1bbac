import json
import logging
import math
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
import tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from albert_qa import (
    InputError,
    ReadingConfig,
    Scores,
    TrainingError,
    evaluate,
    read_examples,
    train,
)
from albert_qa.config import TrainingConfig
from albert_qa.models.build import assemble
from albert_qa.models.variables import get_arrays, named_variables
from albert_qa.training import loop, tasks
from albert_qa.training.batches import label_windows, pack_labelled
from albert_qa.training.loss import span_loss
from albert_qa.training.monitor import LossMonitor
from albert_qa.training.step import TrainStep
from albert_qa.weights import hdf5
from albert_qa.weights.sources import load_checkpoint

QUICK = {
    "epochs": 2,
    "batch_size": 5,
    "learning_rate": 1e-3,
    "head_learning_rate": 1e-3,
    "dtype": "float32",
}
DROPOUT = {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1}


def weights_in(folder):
    return load_checkpoint(folder).arrays


def without_shifts(arrays):
    return {name: a for name, a in arrays.items() if not name.endswith(tiny.SHIFTS)}


def sample_windows():
    examples = read_examples(tiny.SAMPLE_TRAIN)
    return sorted(
        label_windows(examples, tiny.albert_tokenizer(), ReadingConfig()), key=len
    )


def test_the_loss_follows_its_formula():
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    gold = np.array([[0, 1, 4], [0, 3, 4]])
    log_p = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    expected = -np.take_along_axis(log_p, gold[..., None], -1)[..., 0].mean(0)
    keys = ("start_logits", "end_logits")
    got = span_loss(
        dict(zip(keys, np.eye(5, dtype="float32")[gold], strict=True)),
        dict(zip(keys, logits, strict=True)),
    )
    np.testing.assert_allclose(got, expected, atol=1e-6)


def test_accumulated_steps_follow_adamw_on_the_whole_batch():
    batch, rate, decay = sample_windows()[::2], 1e-2, 0.1
    model, mirror = (assemble(tiny.checkpoint(), "float32") for _ in range(2))
    config = TrainingConfig(
        learning_rate=rate, head_learning_rate=3 * rate, weight_decay=decay
    )
    step = TrainStep(model, tf.distribute.get_strategy(), config, pass_tokens=200)
    variables = named_variables(mirror)
    m, v = dict.fromkeys(variables, 0), dict.fromkeys(variables, 0)
    inputs, targets = pack_labelled(batch)
    for t in (1, 2, 3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(span_loss(targets, mirror(inputs, training=True)))
        gradients = {n: g.numpy() for n, g in tape.gradient(loss, variables).items()}
        norm = math.sqrt(sum((g**2).sum() for g in gradients.values()))
        assert norm > 1  # so that clipping is tested
        for name, variable in variables.items():
            m[name] = 0.9 * m[name] + 0.1 * gradients[name] / norm
            v[name] = 0.999 * v[name] + 0.001 * (gradients[name] / norm) ** 2
            own = rate * (3 if name.startswith("head") else 1)
            corrected = own * math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            kept = 1 if name.endswith(("bias", "gamma", "beta")) else 1 - own * decay
            variable.assign(
                variable * kept - corrected * m[name] / (v[name] ** 0.5 + 1e-6)
            )
        assert step(batch, t, 1.0) == pytest.approx(float(loss), abs=1e-4)
    got, expected = (without_shifts(get_arrays(x)) for x in (model, mirror))
    tiny.assert_same_arrays(got, expected, atol=1e-4)


def test_the_rate_rises_and_falls_and_no_step_is_wasted():
    shares = [loop.rate_share(step, 2, 6, "linear") for step in range(1, 7)]
    assert shares == pytest.approx([0.5, 1, 0.8, 0.6, 0.4, 0.2])
    assert loop.rate_share(1, 0, 1, "linear") > 0


def test_a_reader_learns_its_labels_and_logs_to_tensorboard(
    tiny_backbone, tmp_path, caplog
):
    caplog.set_level(logging.INFO)
    examples = read_examples(tiny.SAMPLE_TRAIN)
    options = {
        "epochs": 150,
        "batch_size": 18,
        "learning_rate": 1e-2,
        "head_learning_rate": 1e-2,
        "eval_every": 75,
    }
    reader = train(examples, model=tiny_backbone, dev=examples, out=tmp_path, **options)
    assert evaluate(examples, reader.predict(examples)).f1 >= 80
    assert "answerable" in caplog.text and "Nothing is being learned" not in caplog.text
    board = EventAccumulator(str(tmp_path / "logs"), {"tensors": 0}).Reload()
    assert len(board.Tensors("loss")) == 150
    assert [event.step for event in board.Tensors("dev/NoAns_f1")] == [75, 150]
    assert "dev/f1" in board.PluginTagToContent("scalars")
    assert not (tmp_path / "training-state.h5").exists()


_ON_TWO_DEVICES = """
import json, sys, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, halves)
import logging, albert_qa, tiny
logging.getLogger("albert_qa").addHandler(logging.StreamHandler(sys.stdout))
logging.getLogger("albert_qa").setLevel("INFO")
for options in json.loads(sys.argv[1]):
    albert_qa.train(tiny.SAMPLE_TRAIN, dev=tiny.SAMPLE_DEV, **options)
"""


def test_two_devices_give_the_weights_of_one(tiny_backbone, tmp_path):
    # 16 questions in fives: odd batches, and a last one that leaves a device idle.
    options = QUICK | {
        "model": str(tiny_backbone),
        "max_examples": 16,
        "eval_every": 99,
    }
    noisy = tiny.model_folder(tmp_path / "noisy", **DROPOUT)
    runs = [
        options | {"out": str(tmp_path / "two"), "pass_tokens": 100},
        options
        | {"out": str(tmp_path / "mixed"), "model": str(noisy), "dtype": "bfloat16"},
    ]
    done = tiny.python("-c", _ON_TWO_DEVICES, json.dumps(runs))
    assert done.stdout.count("on 2 device(s)") == 2
    train(tiny.SAMPLE_TRAIN, out=tmp_path / "one", **options)
    one, two = weights_in(tmp_path / "one"), weights_in(tmp_path / "two")
    tiny.assert_same_arrays(two, one, atol=2e-5)
    moved = (
        one["encoder/mapping/kernel"]
        - weights_in(tiny_backbone)["encoder/mapping/kernel"]
    )
    assert np.abs(moved).max() > 2e-3


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    model = tiny.model_folder(tmp_path / "start", head=None, **DROPOUT)
    options = QUICK | {"model": str(model), "epochs": 40, "dev": str(tiny.SAMPLE_DEV)}
    options |= {"data": str(tiny.SAMPLE_TRAIN), "eval_every": 50}
    script = "import albert_qa, json, sys; albert_qa.train(**json.loads(sys.argv[1]))"
    broken = options | {"out": str(tmp_path / "broken"), "save_every": 0}
    state = tmp_path / "broken/training-state.h5"
    with subprocess.Popen(
        [sys.executable, "-c", script, json.dumps(broken)], cwd=tiny.ROOT
    ) as run:
        while not state.exists() or hdf5.read_arrays(state)[1]["step"] < 6:
            assert run.poll() is None
            time.sleep(0.02)
        run.kill()
    assert hdf5.read_arrays(state)[1]["step"] < 160

    train(**broken | {"save_every": 180})
    train(**options, out=tmp_path / "whole")

    tiny.assert_same_arrays(
        weights_in(tmp_path / "broken"), weights_in(tmp_path / "whole")
    )


def after_step(monkeypatch, number, action):
    """Calls `action` with the TrainStep in the middle of one step."""
    original = TrainStep.__call__

    def patched(self, batch, step, share):
        loss = original(self, batch, step, share)
        if step == number:
            action(self)
        return loss

    monkeypatch.setattr(TrainStep, "__call__", patched)


_INTERRUPTED = """
import os, sys, pytest, test_training
from albert_qa.apps import cli
number = int(sys.argv.pop())
patch = pytest.MonkeyPatch()
test_training.after_step(patch, 3, lambda _: os.kill(os.getpid(), number))
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_after_the_step(tiny_backbone, tmp_path, command, number):
    args = ["train", tiny.SAMPLE_TRAIN, "--model", tiny_backbone, "--out", tmp_path]
    assert (
        tiny.python("-c", _INTERRUPTED, *args, int(number), check=False).returncode
        == 130
    )
    assert hdf5.read_arrays(tmp_path / "training-state.h5")[1]["step"] == 3
    changed = command(*args, "--seed", 5, "--epochs", 9)
    assert changed.status == 2 and "differs in epochs, seed" in changed.err


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_state(
    tiny_backbone, tmp_path, monkeypatch
):
    after_step(
        monkeypatch, 2, lambda step: setattr(step, "_accumulate", lambda *_: math.inf)
    )
    with pytest.raises(TrainingError, match="not finite at step 3"):
        train(
            tiny.SAMPLE_TRAIN, model=tiny_backbone, out=tmp_path, save_every=0, **QUICK
        )
    arrays, position = hdf5.read_arrays(tmp_path / "training-state.h5")
    assert position["step"] == 2
    assert all(np.isfinite(array).all() for array in arrays.values())


@pytest.mark.parametrize(("share", "warns"), [(1.0, True), (0.6, False)])
def test_a_loss_at_the_level_of_guessing_is_reported_early(caplog, share, warns):
    batch = sample_windows()[:1]
    monitor = LossMonitor(warmup_steps=2400)
    for step in range(1, 250):
        monitor.record(step, share * math.log(len(batch[0].window.context) + 1), batch)
    assert caplog.text.count("lower --learning-rate or a longer --warmup") == warns


def test_the_best_epoch_is_kept(tiny_backbone, tmp_path, monkeypatch):
    snapshots, f1s = [], iter([10, 30, 20])
    after_step(monkeypatch, 8, lambda step: snapshots.append(get_arrays(step._model)))
    monkeypatch.setattr(
        tasks, "evaluate", lambda *_: Scores({"exact": 0, "f1": next(f1s)})
    )
    dev = tiny.squad_file(
        tmp_path / "dev.json", "Tom", {"id": 7, "question": "Who?", "answers": []}
    )
    train(
        tiny.SAMPLE_TRAIN,
        model=tiny_backbone,
        dev=dev,
        out=tmp_path / "out",
        **QUICK | {"epochs": 3},
    )
    tiny.assert_same_arrays(weights_in(tmp_path / "out"), snapshots[0])


def test_the_answer_length_follows_the_labels_and_a_finished_run_stays(
    tiny_backbone, tmp_path
):
    examples = [tiny.example("cat " * 60, "cat " * 44 + "cat")]
    assert (
        train(examples, model=tiny_backbone, out=tmp_path).reading.max_answer_length
        == 45
    )
    written = (tmp_path / "model.weights.h5").stat().st_mtime_ns
    train(examples, model=tiny_backbone, out=tmp_path)
    with pytest.raises(InputError, match="differs in data"):
        train(tiny.SAMPLE_TRAIN, model=tiny_backbone, out=tmp_path)
    assert (tmp_path / "model.weights.h5").stat().st_mtime_ns == written


def test_training_never_writes_into_another_folder(tiny_backbone):
    with pytest.raises(InputError, match="already exists"):
        train(tiny.SAMPLE_TRAIN, model=tiny_backbone, out=tiny_backbone)


def test_two_runs_cannot_share_a_folder(tiny_backbone, tmp_path, monkeypatch):
    def start():
        train(tiny.SAMPLE_TRAIN, model=tiny_backbone, out=tmp_path)

    after_step(monkeypatch, 1, lambda _: start())
    with pytest.raises(InputError, match="another run is writing here"):
        start()
