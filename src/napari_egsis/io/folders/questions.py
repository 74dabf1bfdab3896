"""Ask the user about names that can mean two things."""

from napari_egsis.errors import InputError
from napari_egsis.io.folders.patterns import EACH_FILE, pattern_for
from napari_egsis.io.folders.tokens import AXIS_WORDS, FileName, Token


class AmbiguousNamesError(InputError):
    """The files may be one image or several, and the user has to say which."""

    question: str = ""
    joined: str = ""
    """The pattern that joins the files."""
    apart: str = ""
    """The pattern that keeps the files apart, and still groups by the unambiguous tokens."""


def ambiguity_error(ambiguous: list[tuple[FileName, Token]]) -> AmbiguousNamesError:
    name, token = ambiguous[0]
    rest = name.without([token])
    other = next(n for n, t in ambiguous if n is not name and n.without([t]) == rest)
    question = (
        f"The files {name.text} and {other.text} may be {AXIS_WORDS[token.axis]}s of one image, "
        "or separate images."
    )
    examples = [(one, one.tokens) for one, _ in ambiguous]
    others = [(one, [t for t in own if t.family != token.family]) for one, own in examples]
    joined, apart = pattern_for(examples), pattern_for(others) if others[0][1] else EACH_FILE
    error = AmbiguousNamesError(
        f'{question} To join such files, give --pattern "{joined}". To keep them apart, give '
        f'--pattern "{apart}".'
    )
    error.question, error.joined, error.apart = question, joined, apart
    return error
