"""Grade students one after another, with only the next few in memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from typing import Any

from reducelab.classroom.gathering import gather
from reducelab.classroom.mark import NEEDS_A_PERSON, Mark, MarkRequest
from reducelab.classroom.matching import Answer, match, text_of
from reducelab.classroom.pack import Exercise, Pack
from reducelab.classroom.pool import Pool
from reducelab.classroom.roster import Student


@dataclass(frozen=True)
class Marked:
    """One exercise of one student."""

    exercise: Exercise
    mark: Mark
    path: str = ""
    text: str = ""

    @property
    def score(self) -> float:
        return self.mark.score(self.exercise)

    def to_dict(self) -> dict[str, Any]:
        exercise, mark = self.exercise, self.mark
        return {
            "number": exercise.number,
            "name": exercise.name,
            "file": self.path or None,
            "status": mark.status,
            "untouched": mark.untouched,
            "score": self.score,
            "max_score": exercise.points,
            "parts": mark.parts(exercise),
            "message": mark.message,
            "findings": [asdict(finding) for finding in mark.findings],
            "budget": [asdict(each) | {"within": each.within} for each in mark.spends],
        }


@dataclass(frozen=True)
class Graded:
    student: Student
    exercises: tuple[Marked, ...]
    notes: tuple[str, ...]
    """On files that were not used."""

    @property
    def score(self) -> float:
        return sum(each.score for each in self.exercises)

    @property
    def max_score(self) -> float:
        return sum(each.exercise.points for each in self.exercises)

    @property
    def to_look_at(self) -> list[str]:
        """What a person should decide, since the grader will not guess."""
        doubtful = [each for each in self.exercises if each.mark.status in NEEDS_A_PERSON]
        if not self.notes and all(each.mark.status == "missing" for each in self.exercises):
            return ["there is no .cu file for any of these exercises"]
        return [
            *(
                f"{e.exercise.stem}: {e.mark.message or e.mark.findings[0].message}"
                for e in doubtful
            ),
            *self.notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.student.name,
            "id": self.student.id or None,
            "score": self.score,
            "max_score": self.max_score,
            "exercises": [each.to_dict() for each in self.exercises],
            "notes": list(self.notes),
        }


class Submission:
    """One student's files, which the pool is at work on."""

    def __init__(self, student: Student, pack: Pack, wanted: Pack, pool: Pool) -> None:
        """`wanted` is the part of `pack` to grade."""
        answers, notes = match(gather(student.paths), pack)
        self.student, self.notes = student, tuple(notes)
        self._answers = [
            (
                answer,
                pool.submit(answer.work) if isinstance(answer.work, MarkRequest) else answer.work,
            )
            for answer in answers
            if answer.exercise in wanted.exercises
        ]

    def __iter__(self) -> Iterator[Marked]:
        for answer, mark in self._answers:
            yield marked(answer, mark.result() if isinstance(mark, Future) else mark)

    def result(self) -> Graded:
        return Graded(self.student, tuple(self), self.notes)


def marked(answer: Answer, mark: Mark) -> Marked:
    text = text_of(answer.work.code) if isinstance(answer.work, MarkRequest) else ""
    return Marked(answer.exercise, mark, answer.path, text)


def grade(students: Iterable[Student], pack: Pack, wanted: Pack, pool: Pool) -> Iterator[Graded]:
    """In order, each as soon as it is finished."""
    started: deque[Submission] = deque()
    for student in students:
        started.append(Submission(student, pack, wanted, pool))
        if len(started) > pool.size:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
