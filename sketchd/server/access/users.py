"""The users, as `requirepass` and the `user` setting define them, and as ACL changes them."""

import ipaddress
import os
import re

from sketchd.server.access.user import UnsupportedRule, User, digest_of
from sketchd.server.config.settings import Settings, StartError

MAX_USERS = 10_000
MAX_RULES = 4096  # of one user, and in one change
MAX_NAME_BYTES = 1024

_OPEN_DEFAULT = ("on", "nopass", "~*", "&*", "+@all")


class Users:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.by_name: dict[bytes, User] = {}
        for name, *rules in settings.user:
            if not _is_name(name):
                raise StartError("a user line must start with a name, which has no spaces")
            if name.encode() in self.by_name:
                raise StartError(f"user {name} is defined twice")
            try:
                self.by_name[name.encode()] = User(name, rules)
            except UnsupportedRule as error:
                raise StartError(f"user {name}: {error}") from None
        self.default = self.by_name.setdefault(b"default", User("default", _OPEN_DEFAULT))
        self._own_passwords = self.default.nopass, self.default.digests
        self._nobody = User("nobody", [">"])

    def require_password(self, password: str) -> None:
        """Put this in place of the default user's own passwords; if it is empty, put them back."""
        required = False, [digest_of(os.fsencode(password))]
        self.default.nopass, self.default.digests = required if password else self._own_passwords

    def change(self, name: str, rules: list[str]) -> User:
        """Put a new user in the place of any of that name, or raise UnsupportedRule."""
        if not _is_name(name) or len(name.encode()) > MAX_NAME_BYTES:
            raise UnsupportedRule(f"a name has no spaces, and at most {MAX_NAME_BYTES} bytes")
        old = self.by_name.get(name.encode())
        if old is None and len(self.by_name) >= MAX_USERS:
            raise UnsupportedRule(f"there can be at most {MAX_USERS} users")
        base = [] if old is None else old.rules()
        if len(base) + len(rules) > MAX_RULES and (len(rules) > MAX_RULES or "reset" not in rules):
            raise UnsupportedRule(f"a user can have at most {MAX_RULES} rules")
        new = self.by_name[name.encode()] = User(name, rules, base)
        if old is self.default:
            self._replace_default(new)
        self._keep(name, ((name, *new.rules()),))
        self.require_password(self._settings.requirepass)
        return new

    def _replace_default(self, new: User) -> None:
        """A change to its passwords ends `requirepass`, which would take their place."""
        if (new.nopass, new.digests) != (self.default.nopass, self.default.digests):
            self._settings.requirepass, self._own_passwords = "", (new.nopass, new.digests)
        new.nopass, new.digests = self._own_passwords
        self.default = new

    def remove(self, user: User) -> None:
        del self.by_name[user.name.encode()]
        self._keep(user.name, ())

    def _keep(self, name: str, lines: tuple[tuple[str, ...], ...]) -> None:
        """In the setting, for CONFIG REWRITE."""
        self._settings.user = (*[line for line in self._settings.user if line[0] != name], *lines)

    def is_open(self) -> bool:
        """Whether a client needs no AUTH."""
        return self.default.enabled and self.default.nopass

    def protects_from(self, host: str) -> bool:
        """Whether protected mode shuts out this address. A Unix socket's peer has none."""
        if not (host and self._settings.protected_mode and self.is_open()):
            return False
        address = ipaddress.ip_address(host)
        return not (getattr(address, "ipv4_mapped", None) or address).is_loopback

    def authenticate(self, name: bytes, password: bytes) -> User | None:
        user = self.by_name.get(name, self._nobody)  # a wrong name takes as long to refuse
        return user if user.accepts(password) else None


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[^\s<>#]\S*", name)) and name.isprintable()
