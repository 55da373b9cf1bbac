"""Watches the loss."""

import logging
import math
from collections import deque
from collections.abc import Sequence
from statistics import fmean

from albert_qa.errors import TrainingError
from albert_qa.training.batches import LabelledWindow
from albert_qa.training.sequences import TokenPair

log = logging.getLogger(__name__)

_RECENT_STEPS = 30
_LONGEST_GRACE = 200  # steps of warm-up in which little is expected


class LossMonitor:
    """Stops on a loss that is not finite, and warns of one no better than guessing."""

    def __init__(self, warmup_steps: int) -> None:
        self._first_check = min(warmup_steps, _LONGEST_GRACE) + _RECENT_STEPS
        self._losses: deque[float] = deque(maxlen=_RECENT_STEPS)
        self._guesses: deque[float] = deque(maxlen=_RECENT_STEPS)
        self._warned = False

    @property
    def recent_loss(self) -> float:
        return fmean(self._losses)

    def record(
        self, step: int, loss: float, batch: Sequence[LabelledWindow | TokenPair]
    ) -> None:
        if not math.isfinite(loss):
            raise TrainingError(
                f"the loss or its gradient is not finite at step {step}; what was "
                "saved before is kept. Try a lower --learning-rate or --dtype float32"
            )
        self._losses.append(loss)
        self._guesses.append(fmean(math.log(item.choices) for item in batch))
        guessing = fmean(self._guesses)
        ready = step >= self._first_check and len(self._losses) == _RECENT_STEPS
        if ready and not self._warned and self.recent_loss > 0.95 * guessing:
            self._warned = True
            log.warning(
                "Nothing is being learned: at step %d the loss is %.2f, and guessing "
                "gives %.2f. Try a lower --learning-rate or a longer --warmup",
                step,
                self.recent_loss,
                guessing,
            )
