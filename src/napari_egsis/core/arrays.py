"""The type that stands for any numpy array in annotations."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
