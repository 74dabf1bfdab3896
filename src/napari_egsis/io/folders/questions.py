"""Ask the user about names that can mean two things."""

from napari_egsis.errors import InputError
from napari_egsis.io.folders.patterns import EACH_FILE, pattern_for
from napari_egsis.io.folders.tokens import AXIS_WORDS, Name, Token


class AmbiguousNamesError(InputError):
    """The names may or may not be those of one image's files, and the user has to say which."""

    question: str = ""
    joined: str = ""
    """The pattern that joins the files."""
    apart: str = ""
    """The pattern that keeps them apart, and groups what is not in doubt."""


def question_about(doubts: list[tuple[Name, Token]]) -> AmbiguousNamesError:
    name, token = doubts[0]
    other = next(n for n, t in doubts if n is not name and n.without([t]) == name.without([token]))
    question = (
        f"The files {name.text} and {other.text} may be {AXIS_WORDS[token.axis]}s of one image, "
        "or separate images."
    )
    examples = [(one, one.tokens) for one, _ in doubts]
    others = [(one, [t for t in own if t.family != token.family]) for one, own in examples]
    joined, apart = pattern_for(examples), pattern_for(others) if others[0][1] else EACH_FILE
    error = AmbiguousNamesError(
        f'{question} To join such files, give --pattern "{joined}". To keep them apart, give '
        f'--pattern "{apart}".'
    )
    error.question, error.joined, error.apart = question, joined, apart
    return error
