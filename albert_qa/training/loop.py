"""The training loop: schedule, dev scoring, keep-best, saving and resuming."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from albert_qa.config import TrainingConfig
from albert_qa.progress import Progress
from albert_qa.stored import StoredModel
from albert_qa.training.batches import shuffled_batches
from albert_qa.training.interrupts import termination_as_interrupt, uninterrupted
from albert_qa.training.monitor import LossMonitor
from albert_qa.training.state import RunFolder
from albert_qa.training.step import TrainStep
from albert_qa.training.tasks import Task
from albert_qa.weights import folder

log = logging.getLogger(__name__)

# What `tf.summary.scalar` attaches; calling that would need TensorBoard installed.
_SCALAR = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"})


def rate_share(step: int, warmup_steps: int, total_steps: int, schedule: str) -> float:
    """The share of the peak rate for a step counted from 1."""
    if step <= warmup_steps:
        return step / warmup_steps
    if schedule == "constant":
        return 1.0
    return (total_steps + 1 - step) / (total_steps + 1 - warmup_steps)


class Loop:
    """Trains a model in place, and writes it to the run's folder."""

    def __init__(
        self,
        trained: Callable[[], StoredModel],
        train_step: TrainStep,
        run: RunFolder,
        config: TrainingConfig,
        task: Task,
        is_chief: bool,
    ) -> None:
        self._trained, self._train_step, self._run = trained, train_step, run
        self._config, self._task, self._is_chief = config, task, is_chief
        self._optimizer = train_step.optimizer
        self._epoch_steps = len(self._epoch(0))
        self._total_steps = self._epoch_steps * config.epochs
        self._position = run.restore(self._optimizer.variables)
        self._board = tf.summary.create_noop_writer()
        if is_chief:
            self._board = tf.summary.create_file_writer(str(run.path / "logs"))

    def run(self, save_every: float) -> None:
        """`save_every` is in seconds."""
        if self._position.step:
            log.info("Resuming after step %d", self._position.step)
        try:
            with termination_as_interrupt(), self._board.as_default():
                self._train(save_every)
        except KeyboardInterrupt:
            self._save()
            log.warning(
                "Stopped after step %d. The same command resumes", self._position.step
            )
            raise
        finally:
            self._board.close()
        if self._is_chief and not self._task.dev:
            self._write_model()
        self._run.finish()

    def _train(self, save_every: float) -> None:
        position, config, total = self._position, self._config, self._total_steps
        assert config.learning_rate is not None
        warmup_steps = round(config.warmup * total)
        monitor = LossMonitor(warmup_steps)
        last_save = time.monotonic()
        self._score_if_due()
        with Progress("Training", total, done=position.step) as progress:
            for batch in self._remaining_batches():
                step = position.step + 1
                early = step <= (config.excerpts or 0) * total
                batch = sorted((self._task.prepared(i, early) for i in batch), key=len)
                share = rate_share(step, warmup_steps, total, config.schedule)
                with uninterrupted():
                    loss = self._train_step(batch, step, share)
                    monitor.record(step, loss, batch)
                    position.step = step
                _log_scalars(
                    step, loss=loss, learning_rate=share * config.learning_rate
                )
                progress.add(note=f"loss {monitor.recent_loss:.3f}")
                if time.monotonic() - last_save >= save_every:
                    self._save()
                    last_save = time.monotonic()
                self._score_if_due()

    def _epoch(self, number: int) -> list[list[Any]]:
        config, seed = self._config, (self._config.seed, number)
        return shuffled_batches(self._task.epoch(config, seed), config.batch_size, seed)

    def _remaining_batches(self) -> Iterator[list[Any]]:
        first_epoch, done = divmod(self._position.step, self._epoch_steps)
        for epoch in range(first_epoch, self._config.epochs):
            yield from self._epoch(epoch)[done:]
            done = 0

    def _score_if_due(self) -> None:
        position, step = self._position, self._position.step
        interval = self._config.eval_every or self._epoch_steps
        due = step % interval == 0 or step == self._total_steps
        if not (
            self._is_chief and self._task.dev and due and step > position.scored_step
        ):
            return
        with self._optimizer.averaged():
            score = self._task.score(self._trained())
        _log_scalars(
            step, **{f"dev/{name}": value for name, value in score.all.items()}
        )
        best = score.main >= position.best_score
        log.info("Step %d: dev %s%s", step, score.summary, ", the best so far" * best)
        with uninterrupted():
            if best:
                self._write_model()
                position.best_score = score.main
            position.scored_step = step

    def _write_model(self) -> None:
        with self._optimizer.averaged():
            folder.write(self._trained().checkpoint(), self._run.path)

    def _save(self) -> None:
        if not self._is_chief:
            return
        with uninterrupted():
            self._run.save(self._optimizer.variables, self._position)
            self._board.flush()


def _log_scalars(step: int, **values: float) -> None:
    for name, value in values.items():
        tf.summary.write(name, tf.constant(value, tf.float32), step, _SCALAR)
