"""The `template` setting's kind."""

import os
from typing import TypeAlias

from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.templates import MAX_TEMPLATES, Template
from sketchd.engine import load_commands
from sketchd.protocol.inline import split_words
from sketchd.server.config.kinds import Repeated

Templates: TypeAlias = tuple[Template, ...]


class TemplateLines(Repeated[Template]):
    def split(self, text: str) -> list[str]:
        return list(map(os.fsdecode, split_words(os.fsencode(text))))

    def read(self, words: list[str]) -> Templates:
        load_commands()
        try:
            return (Template.of([os.fsencode(word) for word in words or [""]]),)
        except (CommandError, ValueError) as error:
            raise ValueError(f"is refused: {str(error).removeprefix('ERR ')}") from None

    def combine(self, earlier: Templates, later: Templates) -> Templates:
        if len(earlier) + len(later) > MAX_TEMPLATES:
            raise ValueError(f"can be given at most {MAX_TEMPLATES} times")
        return earlier + later

    def change(self, present: Templates, words: list[str]) -> Templates:
        """The line takes the place of those with its glob. A glob alone removes them."""
        new = () if len(words) == 1 and words[0] else self.read(words)
        globs = [template.words[0] for template in present]
        glob = os.fsencode(words[0])
        place = globs.index(glob) if glob in globs else len(globs)
        rest = tuple(template for template in present[place:] if template.words[0] != glob)
        return self.combine(present[:place] + new, rest)

    def lines(self, value: Templates) -> list[list[str]]:
        return [list(map(os.fsdecode, template.words)) for template in value]
