import json

import pytest
import tiny
from test_training import QUICK, weights_in

from albert_qa import InputError, train
from albert_qa.config import TrainingConfig
from albert_qa.training import loop, recipe
from albert_qa.training.presets import preset_settings
from albert_qa.training.recipe import PLAIN, with_recipe


@pytest.mark.parametrize(
    ("questions", "epochs", "excerpts", "unrelated"),
    [
        (500, 30, 0, 0),
        (2500, 1, 0.2, 0.03),
        (2500, 2, 0.6, 0.03),
        (10**5, 2, 0.85, 0.03),
    ],
)
def test_only_long_runs_read_excerpts(questions, epochs, excerpts, unrelated):
    given = TrainingConfig(epochs=epochs)
    config = with_recipe(given, tiny.checkpoint().encoder, questions, {})
    assert (config.excerpts, config.unrelated) == pytest.approx((excerpts, unrelated))


def test_t5_and_the_papers_presets_stay_plain():
    paper = preset_settings("paper-base", None)
    for given, start in (({}, tiny.t5_checkpoint()), (paper, tiny.checkpoint())):
        config = TrainingConfig(**{name: given.get(name) for name in PLAIN})
        config = with_recipe(config, start.encoder, 10**5, {})
        assert {name: getattr(config, name) for name in PLAIN} == PLAIN


def test_a_run_keeps_the_recipe_that_it_began_with(
    tiny_backbone, tmp_path, monkeypatch
):
    def run(name, **options):
        options |= QUICK | {"model": tiny_backbone, "out": tmp_path / name}
        train(tiny.SAMPLE_TRAIN, **options)
        return json.loads((tmp_path / name / "training.json").read_text())["settings"]

    def stop(step, **_):
        if step == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_log_scalars", stop)
        run("broken")
    run("whole")

    monkeypatch.setattr(recipe, "_FEWEST_WHOLE", 9)
    assert run("new")["excerpts"] == 0.75
    with pytest.raises(InputError, match="differs in excerpts"):
        run("broken", excerpts=0.75)
    assert run("broken")["excerpts"] == 0
    broken, whole = (weights_in(tmp_path / name) for name in ("broken", "whole"))
    tiny.assert_same_arrays(broken, whole)
