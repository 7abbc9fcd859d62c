"""Answers that a person should compare, in a class that was handed variants. None loses a point."""

from collections import defaultdict

from reducelab.classroom.borrowing import runs_of, skeleton
from reducelab.classroom.grading import Graded, Marked
from reducelab.classroom.matching import first_few

LEAST_NEW_RUNS = 60
"""Honest answers agree where they change only a line or two of the starter."""
FEW = 3


class Copies:
    """It keeps a hash of each answer, so its time and memory are linear in the class."""

    def __init__(self) -> None:
        self._handed: dict[str, list[str]] = defaultdict(list)
        self._strangers: list[tuple[str, str]] = []
        self._downloaded = False
        self._alike: dict[tuple[str, int], list[str]] = defaultdict(list)
        self._models: dict[str, list[str]] = defaultdict(list)

    def add(self, graded: Graded) -> None:
        name = graded.student.name
        if any(each.path for each in graded.exercises):
            self._handed[graded.handed_to].append(name)
        if not graded.handed_to:
            return
        self._downloaded |= bool(graded.student.platform and not graded.student.aliases)
        if not graded.student.is_called(graded.handed_to):
            self._strangers.append((name, f"these files were handed to {graded.handed_to}"))
        for each in filter(_is_own_work, graded.exercises):
            tokens, stem = skeleton(each.text), each.exercise.stem
            if len(runs_of(tokens) - runs_of(skeleton(each.exercise.starter))) < LEAST_NEW_RUNS:
                continue
            if tokens == skeleton(graded.models.get(stem, "")):
                self._models[name].append(stem)
            else:
                kernel = skeleton(each.text.rpartition("__global__")[2])
                self._alike[stem, hash(kernel)].append(name)

    def listed(self) -> list[tuple[str, str]]:
        """Each student's name, with what to look at."""
        found = []
        for student, names in self._handed.items():
            if student and len(names) > 1:
                found += [(n, f"{_some(names)} all handed in {student}'s variant") for n in names]
            elif not student and len(self._handed) > 1:
                found += [
                    (n, "did the public exercises, where others have variants") for n in names
                ]
        # If most differ, the download simply does not know the students by those IDs.
        if len(self._strangers) <= max(0 if self._downloaded else FEW, len(self._handed) // 2):
            found += self._strangers
        for name, stems in self._models.items():
            found.append((name, f"the public solution, names apart: {', '.join(stems)}"))
        for (stem, _), names in self._alike.items():
            if len(names) > 1:
                said = f"{stem}: {_some(names)} have the same code, names apart"
                found += [(name, said) for name in names]
        return found


def _is_own_work(marked: Marked) -> bool:
    return bool(marked.score) and not marked.exercise.predict


def _some(names: list[str]) -> str:
    return ", ".join(first_few(names, FEW))
