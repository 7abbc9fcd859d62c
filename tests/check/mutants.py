"""Break a stage in one place at a time, by rules that know nothing of any stage."""

import re
from dataclasses import dataclass

COMMENT = re.compile(r"//(?! reducelab:).*")

# For each kind of damage: what to look for, and what to put there.
RULES = {
    "barrier": [(r"__sync(?:threads|warp)\(\);", ";"), (r"__threadfence\(\);", ";")],
    "guard": [
        (r"\bif \((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", "if (true)"),
        (r"\b\w+ < \w+(?= \?)", "true"),
        (r" < (?=n\b|tail\b|layout\.|gridDim)", " <= "),
    ],
    "stride": [
        (r"([*/])= 2\)", r"\1= 4)"),
        (r"(?<== )([\w.]+) / 2;", r"\1 / 4;"),
        (r"(?<=; )(s|gap) > (\d+);", r"\1 > \2 + 32;"),
        (r"\+= (stride|step|GAP|BLOCK|LOADS \* step)\)", r"+= 2 * \1)"),
        (r"warp_level\(tile, t, (\d+)\)", r"warp_level(tile, t, 2 * \1)"),
    ],
    "identity": [(r"\bidentity\(\)", "Acc(1)")],
}


@dataclass(frozen=True)
class Mutant:
    kind: str
    original: str
    """The line that was damaged, as it was."""
    text: str


def mutants(text):
    text = COMMENT.sub("", text)
    for kind, rules in RULES.items():
        for pattern, replacement in rules:
            for found in re.finditer(pattern, text):
                line = text.split("\n")[text.count("\n", 0, found.start())].strip()
                damage = found.expand(replacement)
                yield Mutant(kind, line, text[: found.start()] + damage + text[found.end() :])
