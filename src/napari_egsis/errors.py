"""The exceptions whose text is meant for users."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The text names the cause and the remedy.

    Examples
    --------
    >>> import napari_egsis as egsis
    >>> try:
    ...     egsis.Settings(competition=2)
    ... except egsis.InputError as error:
    ...     print(error)
    The setting competition must be a number from 0.0 to 1.0, not 2.
    """


def check_same_shape(
    name: str, shape: tuple[int, ...], other_name: str, other_shape: tuple[int, ...]
) -> None:
    """Refuse two arrays that should cover the same pixels and do not."""
    if tuple(shape) == tuple(other_shape):
        return
    message = f"The shape of {name} is {tuple(shape)}, but that of {other_name} is "
    message += f"{tuple(other_shape)}. "
    if len(shape) == 2 and tuple(shape[::-1]) == tuple(other_shape[:2]):
        message += (
            "Width and height are swapped, which suggests EXIF rotation: pixels are used in "
            "stored order, so save both files in the same orientation."
        )
    elif shape and tuple(shape) == tuple(other_shape[1:]):
        message += "If the first axis is channels, set the channel axis to 0."
    else:
        message += "They must cover the same pixels."
    raise InputError(message)
