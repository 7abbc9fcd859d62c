"""Why some turns could not be run together."""


class Abandoned(Exception):
    """Something happens in these turns that only running them one by one gets right."""


class Shorter(Exception):
    """Only so many of the turns can run together."""

    def __init__(self, turns: int, *, at_exit: bool) -> None:
        self.turns, self.at_exit = turns, at_exit
