"""ACL: shows and changes the users."""

import os
from functools import partial
from itertools import chain

from sketchd.commands.framework.arguments import Arg
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError, wrong_arity
from sketchd.protocol.text import printable
from sketchd.server.access.categories import categories, commands_in
from sketchd.server.access.user import UnsupportedRule
from sketchd.server.admin.context import client_of, parts_of

command = partial(Family("server"), while_loading=True)


@command("ACL WHOAMI", "Give this connection's user.")
def acl_whoami(call: Call) -> None:
    user = client_of(call).user
    assert user is not None
    call.reply.value(user.name)


@command("ACL LIST", "Give each user's rules.", admin=True)
def acl_list(call: Call) -> None:
    """Passwords are shown as SHA-256 hashes. Each line is valid in a conf file."""
    by_name = parts_of(call).users.by_name
    call.reply.value([by_name[name].describe() for name in sorted(by_name)])


@command(
    "ACL SETUSER",
    "Create a user, or add rules to one.",
    Arg("username"),
    Arg("rule", optional=True, many=True),
    admin=True,
)
def acl_setuser(call: Call) -> None:
    """All of the rules apply, or none. They take effect on open connections at once, and
    `CONFIG REWRITE` keeps them. They are not replicated.
    """
    parts = parts_of(call)
    old = parts.users.by_name.get(call.args[2])
    name, *rules = map(os.fsdecode, call.args[2:])
    try:
        new = parts.users.change(name, rules)
    except UnsupportedRule as error:
        raise CommandError(f"ERR Error in ACL SETUSER: {error}") from None
    if old is not None:
        parts.registry.replace_user(old, new, client_of(call))
    if new is parts.users.default:
        parts.registry.configure()
    call.reply.ok()


@command("ACL GETUSER", "Give a user's rules, or nil.", Arg("username"), admin=True)
def acl_getuser(call: Call) -> None:
    user = parts_of(call).users.by_name.get(call.args[2])
    if user is None:
        call.reply.null()
        return
    flags = user.flags()
    call.reply.map(1 + len(user.fields()))
    call.reply.value("flags")
    call.reply.set(len(flags))
    for each in (*flags, *chain.from_iterable(user.fields().items())):
        call.reply.value(each)


@command(
    "ACL DELUSER",
    "Delete users, close their connections, and count those that existed.",
    Arg("username", many=True),
    admin=True,
)
def acl_deluser(call: Call) -> None:
    parts = parts_of(call)
    if b"default" in call.args[2:]:
        raise CommandError("ERR The 'default' user cannot be removed")
    doomed = set(filter(None, map(parts.users.by_name.get, call.args[2:])))
    for user in doomed:
        parts.users.remove(user)
        parts.registry.replace_user(user, None, client_of(call))
    call.reply.integer(len(doomed))


@command("ACL USERS", "Give the users' names.", admin=True)
def acl_users(call: Call) -> None:
    call.reply.value(sorted(parts_of(call).users.by_name))


@command("ACL CAT", "List the categories, or the commands in one.", Arg("category", optional=True))
def acl_cat(call: Call) -> None:
    if len(call.args) > 3:
        raise wrong_arity("acl|cat")
    if len(call.args) == 2:
        call.reply.value(categories())
        return
    category = printable(call.args[2])
    if category.lower() not in categories():
        raise CommandError(f"ERR Unknown category '{category}'")
    commands = commands_in(category.lower())
    call.reply.value([it.name for it in commands if it.handler and not it.internal])
