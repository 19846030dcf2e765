import pytest

from sketchd.commands.framework.arguments import Arg, Block, Flag, Key, Option
from sketchd.commands.framework.declare import Command


@pytest.mark.parametrize(
    "arguments",
    [
        (Key(), Option("INTO", "destination", "key")),
        (Block("pair", Arg("item"), Key(), many=True),),
        (Block("pair", Key(), Flag("FAST"), many=True),),
        (Block("pair", Key(), Key("other"), many=True),),
        (Flag("FAST"), Key()),
        (Key(many=True), Key("destination")),
        (Key(), Arg("item", many=True), Arg("numkeys", "integer"), Key(many=True)),
    ],
)
def test_a_key_that_permissions_would_miss_cannot_be_declared(arguments):
    with pytest.raises(ValueError, match="permissions would not find it"):
        Command("test", "generic", "", arguments, None, {})
