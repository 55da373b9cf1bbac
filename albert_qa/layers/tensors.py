"""What the layers share."""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any  # a tensor of the Keras backend in use
Shape: TypeAlias = tuple[int | None, ...]

MASKED = -1e9  # a logit that takes no share of a softmax
