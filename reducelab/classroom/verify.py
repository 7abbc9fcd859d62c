"""Test a pack before students get it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reducelab.classroom.exercise import Exercise
from reducelab.classroom.grading import Marked
from reducelab.classroom.mark import MarkRequest
from reducelab.classroom.pack import Pack
from reducelab.classroom.pool import Pool
from reducelab.classroom.variants import choices_for, variant


@dataclass(frozen=True)
class Verified:
    starter: Marked
    solution: Marked

    @property
    def problems(self) -> list[tuple[str, Marked]]:
        """Each with the judgement that shows it."""
        intended, problems = self.starter.exercise.starter_fails, []
        if intended not in (reasons := self.starter.mark.reasons):
            found = f"fails on {', '.join(reasons)}" if reasons else "passes"
            problems.append((f"the starter should fail on {intended}, but {found}", self.starter))
        if not self.solution.mark.passed:
            problems.append(("the solution does not pass", self.solution))
        return problems


def verify(pack: Pack, pool: Pool, *, variants: bool = False) -> Iterator[Verified]:
    """Both files are judged as they are handed out, with the task above the code."""

    def start(exercise: Exercise, name: str, code: str) -> Callable[[], Marked]:
        text = exercise.handout(code)
        mark = pool.submit(MarkRequest(exercise, text.encode()))
        path = f"{exercise.stem}/{name} as handed out"
        return lambda: Marked(exercise, mark.result(), path, text)

    exercises = [
        variant(each, options)
        for each in pack.exercises
        for options in [(), *(choices_for(pack, each) if variants else [])]
    ]
    started = [
        (start(each, "starter.cu", each.starter), start(each, "solution.cu", pack.solution(each)))
        for each in exercises
    ]
    for starter, solution in started:
        yield Verified(starter(), solution())
