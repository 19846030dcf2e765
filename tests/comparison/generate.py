"""Seeded random steps, from the templates of the commands that both servers have."""

import math
import random
import re
from typing import NamedTuple

from tests.comparison import templates
from tests.comparison.templates import CHOICES, CREATORS, KEYS, ODD_WORDS

_CONTAINERS = re.compile("ACL|CLIENT|CLUSTER|COMMAND|CONFIG|LATENCY|MEMORY|MODULE|SCRIPT|SLOWLOG")
_SIZING = re.compile(r".*\.(RESERVE|INSERT|INSERTNX|INITBY.*|CREATE)|TDIGEST.MERGE")
_WITH_TTL = {"EXPIRE", "PEXPIRE", "SETEX", "PSETEX", "RESTORE"}
_MOST_CELLS = 2_000_000
_SHORTEST_TTL = 10**6


class Step(NamedTuple):
    requests: list
    is_dialogue: bool = False


def name_of(words):
    return " ".join(words[: 1 + bool(_CONTAINERS.fullmatch(words[0].upper()))]).upper()


def names_in(template):
    return {name_of(request.split()) for request in template.split(";")} - {"$REQUEST"}


def without_generator(shared):
    every = [*templates.REQUESTS, *templates.RARE, *templates.STEPS, *templates.DIALOGUES]
    return set(shared).difference(*map(names_in, every), *templates.LEFT_OUT.values())


def _integer(word):
    """0 for what neither server reads as one."""
    return int(word) if re.fullmatch(r"-?[1-9]\d*", word) and int(word) < 2**63 else 0


def _cells(name, word):
    if name == "CMS.INITBYPROB" and re.fullmatch(r"[\d.]+(e-\d+)?", word) and float(word):
        return 1 / float(word)
    is_refused = name[1:3] == "F." and _integer(word) > 2**48
    return 1 if is_refused else _integer(word)


def is_safe(words):
    """Not if it could exhaust or block the peer, or make a reply depend on timing."""
    name = name_of(words)
    if _SIZING.fullmatch(name):
        upper = [word.upper() for word in words]
        sizes = words[2 : upper.index("ITEMS")] if "ITEMS" in upper else words[2:]
        return math.prod(max(1, _cells(name, word)) for word in sizes) <= _MOST_CELLS
    if name == "TOPK.INCRBY":  # Redis stops at a bad amount, and never sends the rest of its array
        return all(word == "0" or 0 < _integer(word) <= 100_000 for word in words[3:-2:2])
    if re.search(r" IFDEQ (?![0-9A-F]{16}( |$))", " ".join(words).upper()):
        return False  # with GET, Redis replies twice to a bad digest
    if name == "WAIT":
        return len(words) != 3 or _integer(words[1]) <= 0
    ttls = [word for at, word in enumerate(words) if words[at - 1].upper() in ("EX", "PX")]
    ttls += words[2:3] if name in _WITH_TTL else []
    return not any(0 < _integer(ttl) < _SHORTEST_TTL for ttl in ttls)


def spoil(words, rng):
    """With one fault. The command's name only ever changes its case."""
    first = len(name_of(words).split())
    head, rest = words[:first], words[first:]
    at = rng.randrange(len(rest)) if rest else 0
    keys = [place for place, word in enumerate(rest) if word in KEYS]
    match rng.choice(["odd"] * 4 + ["key"] * 3 + ["drop", "cut", "add", "repeat", "case"]):
        case "key" if keys:
            rest[rng.choice(keys)] = rng.choice([*KEYS, "none", "none", "none"])
        case "odd" if rest:
            at = rng.choice([place for place in range(len(rest)) if place not in keys] or [at])
            rest[at] = rng.choice(ODD_WORDS)
        case "drop":
            del rest[at : at + 1]
        case "cut":
            del rest[at:]
        case "repeat":
            rest += rest[-2:]
        case "case":
            return [
                rng.choice([word.lower(), word.title()]) if word.isupper() else word
                for word in words
            ]
        case _:
            rest.append(rng.choice(ODD_WORDS))
    return head + rest


class Generator:
    def __init__(self, shared, seed):
        def usable(every):
            return [template for template in every if names_in(template) <= shared]

        self._rng = random.Random(seed)
        self._creators = usable(CREATORS.values())
        self._requests, self._rare = usable(templates.REQUESTS), usable(templates.RARE)
        self._steps, self._dialogues = usable(templates.STEPS), usable(templates.DIALOGUES)
        # Half of a sequence's requests are for one family, so that its keys have long histories.
        family = "$" + self._rng.choice(self._creators).split("$")[1][0]
        focus = [template for template in self._requests if family in template.split()]
        self._requests += focus * (len(self._requests) // len(focus))
        self._creators += [it for it in self._creators if family in it.split()] * 4

    def steps(self, count):
        steps = [self._step() for _ in range(count)]
        for requests, _ in steps:
            # Redis drops the destination's TTL. This shows it at once, not many steps later.
            merges = [words for words in requests if name_of(words) == "TDIGEST.MERGE"]
            requests += [["PERSIST", *words[1:2]] for words in merges]
        return steps

    def _step(self):
        rng = self._rng
        chance = rng.random()
        if chance < 0.02:
            requests = self._several(rng.choice(self._dialogues))
            at = rng.randrange(len(requests))
            if rng.random() < 0.5:
                requests[at] = spoil(requests[at], rng)
            return Step(requests, is_dialogue=True)
        if chance < 0.07:
            return Step(self._several(rng.choice(self._steps)))
        if chance < 0.17:
            return Step([self._request(self._creators, 0)])
        return Step([self._request(self._rare if chance < 0.177 else self._requests, 0.5)])

    def _several(self, template):
        inner = [it for it in self._requests if it not in ("EXEC", "DISCARD")]
        return [
            self._request(inner, 0.2) if "$request" in request else self._fill(request)
            for request in template.split(";")
        ]

    def _request(self, among, faulty):
        while True:
            words = self._fill(self._rng.choice(among))
            if self._rng.random() < faulty:
                words = spoil(words, self._rng)
            if is_safe(words):
                return words

    def _fill(self, template):
        words = []
        for word in template.split():
            if not word.startswith("$"):
                words.append(word)
            elif word[1:] in CHOICES:
                words += self._fill(str(self._rng.choice(CHOICES[word[1:]])))
            else:
                words.append(self._rng.choice([it for it in KEYS if word[1] in ("k", it[0])]))
        return words
