"""The `calibrate` command's work."""

import os
from collections.abc import Iterable
from copy import copy

from albert_qa.answers.calibration import Fitted, fit, require_enough
from albert_qa.answers.metrics import labelled
from albert_qa.ensemble import MEAN, Ensemble
from albert_qa.errors import InputError
from albert_qa.files import PathLike, require_unused_folder
from albert_qa.generative_reader import GenerativeReader
from albert_qa.members import Member
from albert_qa.reader import Reader
from albert_qa.records import Example


def calibrate(
    examples: Iterable[Example],
    *,
    out: PathLike,
    model: Reader | GenerativeReader | Ensemble | PathLike | None = None,
    precision: float | None = None,
    dtype: str = "auto",
) -> Fitted:
    """Writes the model with a fitted confidence and threshold to a new folder.

    Use questions that it was not trained on.
    """
    if precision is not None and not 0 < precision < 1:
        raise InputError(f"--precision must lie between 0 and 1, got {precision}")
    require_unused_folder(out)
    examples = labelled(examples)
    require_enough(len(examples))
    if model is None or isinstance(model, str | os.PathLike):
        model = Reader.load(model, dtype=dtype)
    if isinstance(model, Reader | GenerativeReader):
        # A member's logits are cached, which makes a second try quick.
        pools = [result.pool for result in Member(model).run(examples, True)]
    elif isinstance(model, Ensemble) and model.method == MEAN:
        pools = [own[-1] for _, own in model.pools(examples, show_progress=True)]
    else:
        raise InputError(f"only a reader or a {MEAN} ensemble has scores to calibrate")
    fitted = fit(examples, pools, precision)
    calibrated = copy(model)
    calibrated.reading = fitted.reading
    calibrated.save(out)
    return fitted
