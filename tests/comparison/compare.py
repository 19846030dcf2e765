"""Plays steps to both servers, tells known differences from new ones, and shortens the new."""

import shlex
from collections import Counter
from typing import NamedTuple

from tests.comparison.generate import Generator, name_of, without_generator
from tests.comparison.known import explain, parts_unseen
from tests.comparison.link import Reply
from tests.comparison.shapes import essence
from tests.comparison.side import Side


class Uncovered(Exception):
    """Both servers have a command that is neither generated nor left out."""


class Difference(NamedTuple):
    words: list
    ours: Reply
    theirs: Reply


def quoted(words):
    return shlex.join(word.encode("unicode_escape").decode() for word in words)


class Comparison:
    def __init__(self, ours, theirs):
        self.sides = Side(ours), Side(theirs)
        self.sent = Counter()  # by command
        self.accepted = set()  # the commands that both servers have answered without an error
        self.known = Counter()  # by line of docs/differences.md
        self.shared, self._writes = set(), set()

    def prepare(self):
        for side in self.sides:
            side.own_keys()
        ours, theirs = (side.commands() for side in self.sides)
        self.shared = ours.keys() & theirs.keys()
        self._writes = {name for name in self.shared if "write" in ours[name]}
        if missing := without_generator(self.shared):
            raise Uncovered(f"no template in tests/comparison for {', '.join(sorted(missing))}")

    def run(self, seed, protocol, count):
        """A report of the sequence's first unknown difference, or None."""
        steps = Generator(self.shared, seed).steps(count)
        played, difference = self.play(steps, protocol)
        if difference is None:
            return None
        counts = self.sent.copy(), self.known.copy()
        steps, difference = self._shorten(steps[:played], protocol, difference)
        self.sent, self.known = counts
        return "\n".join(
            [
                f"Seed {seed}, RESP{protocol}: a difference that is not listed",
                *[f"  > {quoted(words)}" for step in steps for words in step.requests],
                f"  for      {quoted(difference.words)}",
                f"  sketchd  {str(difference.ours)[:300]}",
                f"  peer     {str(difference.theirs)[:300]}",
            ]
        )

    def play(self, steps, protocol):
        """From and back to empty servers. Gives the steps played, and any unknown difference."""
        played, difference = 0, None
        for side in self.sides:
            side.start_over(protocol)
        while played < len(steps) and difference is None:
            difference = self._step(steps[played], protocol)
            played += 1
        for side in self.sides:
            side.delete()
        return played, difference

    def _step(self, step, protocol):
        for difference in self._dialogue(step, protocol) if step.is_dialogue else self._turns(step):
            words, ours, theirs = difference
            name = name_of(words)
            if essence(name, ours) == essence(name, theirs) and not parts_unseen(theirs):
                continue
            line = explain(step, words, ours, theirs)
            if line is None:
                return difference
            self.known[line] += 1
            may_part = len(step.requests) > 1 or name in self._writes
            if may_part and not (ours.is_error and theirs.is_error):
                self._rejoin(step, protocol)
                break
        return None

    def _dialogue(self, step, protocol):
        self.sent.update(map(name_of, step.requests))
        self.accepted.update(map(name_of, step.requests))
        replies = [side.converse(protocol, step.requests) for side in self.sides]
        yield Difference([word for words in step.requests for word in (*words, ";")], *replies)

    def _turns(self, step):
        """Each request with its replies; for an EXEC, each of those that it ran."""
        queued = []
        for words in step.requests:
            ours, theirs = (side(*words) for side in self.sides)
            self.sent[name_of(words)] += 1
            if not (ours.is_error or theirs.is_error or ours.value == "QUEUED"):
                self.accepted.add(name_of(words))
            if words == ["EXEC"] and ours.is_nested and theirs.is_nested:
                yield from map(Difference._make, zip(queued, ours.value, theirs.value, strict=True))
            else:
                yield Difference(words, ours, theirs)
            queued += [words] * (ours == ("+", "QUEUED"))

    def _rejoin(self, step, protocol):
        """The servers may now hold different things, so drop all that the step could reach."""
        for side in self.sides:
            side.start_over(protocol)
            side.delete({word for words in step.requests for word in words})
            if any(name_of(words) == "ACL SETUSER" for words in step.requests):
                side(*step.requests[-1])

    def _shorten(self, steps, protocol, difference):
        """Leave out ever smaller runs of steps, while the same request still differs."""
        size = len(steps)
        while size := size // 2:
            for start in reversed(range(0, len(steps) - 1, size)):
                fewer = steps[:start] + steps[min(start + size, len(steps) - 1) :]
                found = self.play(fewer, protocol)[1]
                if found and found.words == difference.words:
                    steps, difference = fewer, found
        return steps, difference

    def close(self):
        for side in self.sides:
            side.close()
