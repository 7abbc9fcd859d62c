"""Each student's own variant of a pack, which follows from their ID and the instructor's seed.

The seed is secret, since it unlocks the variants' model answers. The class code is a hash of it,
and is all that a student needs to make their own folder.
"""

import hashlib
import itertools
import re
import unicodedata
from dataclasses import replace

from reducelab.classroom.exercise import Exercise, Handed, side_by_side
from reducelab.classroom.pack import Pack
from reducelab.classroom.pack_files import Option
from reducelab.errors import ReducelabError

_ID = re.compile(r"[\w.@+',() -]{1,100}")
_OP = re.compile(r"\bop=\S+ ?")


def plain_id(student: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", student).lower().split())


def check_seed(seed: str) -> None:
    if _is_class_code(seed):
        raise ReducelabError(f"{seed} is no seed, but a class code, for `init --class-code`")


def class_code(seed: str) -> str:
    check_seed(seed)
    code = _digest(seed)[:8]
    return f"{code}-{_digest(code)[:3]}"


def _is_class_code(text: str) -> bool:
    code, _, check_digits = plain_id(text).partition("-")
    return len(code) == 8 and check_digits == _digest(code)[:3]


def handed_to(student: str, seed: str) -> Handed:
    return handed_by_code(student, class_code(seed))


def handed_by_code(student: str, code: str) -> Handed:
    """A mistyped code is caught here, since work on the wrong variant would get no mark."""
    if not _is_class_code(code):
        raise ReducelabError(f"{code!r} is not a class code; copy the one that you were given")
    student = plain_id(student)
    return Handed(student, _digest(plain_id(code), student)[:12])


def check_id(student: str) -> None:
    if not _ID.fullmatch(plain_id(student)):
        raise ReducelabError(
            f"a student's ID cannot be {student!r}; use up to 100 letters, digits and . @ + - _"
        )


def require_variants(pack: Pack) -> None:
    if not any(each.varies for each in pack.exercises):
        raise ReducelabError(
            f"the pack {pack.name!r} has no variants, so it takes neither --student nor --seed"
        )


def personal(pack: Pack, handed: Handed) -> Pack:
    """Chosen for each exercise by itself, so that two students rarely share many."""
    exercises = []
    for each in pack.exercises:
        choices = choices_for(pack, each) or [()]
        chosen = choices[int(_digest(handed.tag, each.name), 16) % len(choices)]
        exercises.append(replace(variant(each, chosen), handed=handed))
    return replace(pack, exercises=side_by_side(exercises), handed=handed)


def choices_for(pack: Pack, exercise: Exercise) -> list[tuple[Option, ...]]:
    """Every variant but the exercise as written, whose solution is public."""
    every = itertools.product(*(pack.variants[name] for name in exercise.varies))
    return [options for options in every if any(each != Option() for each in options)]


def variant(exercise: Exercise, options: tuple[Option, ...]) -> Exercise:
    edits = tuple(pair for each in options for pair in each.replace)
    edited = replace(exercise, edits=edits).edited
    launch, dtype = edited(exercise.launch_words), exercise.dtype
    for each in options:
        launch = f"op={each.op} {_OP.sub('', launch)}".strip() if each.op else launch
        dtype = each.dtype or dtype
    return replace(
        exercise,
        edits=edits,
        title=edited(exercise.title),
        task=" ".join([edited(exercise.task), *(each.note for each in options if each.note)]),
        hints=tuple(map(edited, exercise.hints)),
        why=edited(exercise.why),
        starter=edited(exercise.starter),
        launch_words=launch,
        dtype=dtype,
        accumulator=exercise.accumulator if dtype == exercise.dtype else dtype,
    ).with_limits_worked_out()


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
