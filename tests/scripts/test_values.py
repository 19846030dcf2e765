"""What scripts compute and reply, against Redis, Lua's own matcher and Python's json."""

import json
import re
import socket

from hypothesis import given, settings
from hypothesis import strategies as st
from lupa import lua51

from tests.support import Error, pack

AS_IN_REDIS = r"""
return {1, true, false, 2.9, -2.9, 'a\0\r\n', {}, {{'b'}}, nil, 3}
return {{ok='a\nb'}, {err='MY x'}, {double=1.5}, {double=1/0}, {big_number='12'}}
return {{map={a=1}}, {set={a=1}}, {verbatim_string={format='txt', string='a'}}}
return {cjson.null, function() end, 2^53, -2^53}
redis.setresp(3) return {true, false, type(redis.call('get', 'none'))}
return {redis.call('get', 'none') == false, redis.call('ping'), redis.call('wait', 1, 0)}
local r = {} for i, n in ipairs{1.5, 1e15, 1e19, 0.1, 1e-7, -3} do r[i] = redis.call('echo', n) end return r
return {redis.pcall('nope'), redis.pcall('get'), redis.pcall('get', {}), redis.pcall()}
return {redis.pcall('multi'), redis.pcall('client', 'id'), redis.pcall('config', 'get', 'x')}
return {redis.pcall('eval', 'return 1', 0), redis.pcall('subscribe', 'a'), redis.pcall('auth', 'a')}
return redis.call('nope')
return {pcall(redis.call, 'nope')}
return {xpcall(function() redis.call('nope') end, type)}
error('x')
error({err='MY x'})
error({})
return x
x = 1
string.x = 1
return (
return {redis.error_reply('x'), redis.error_reply('-MY x'), redis.error_reply(1)}
return redis.error_reply('MY x')
return {redis.status_reply('FINE'), redis.sha1hex(''), redis.sha1hex(1)}
return {cjson.encode({{}, {1, 2, nil, 4}, '/\0\127\200"', 1/3, 1e15, cjson.null, {[1.5]=1}})}
return cjson.decode('["\\ud83d\\ude00\\u00e9", 0x10, 1e2, null, false]')
return {(pcall(cjson.encode, {[100]=1})), (pcall(cjson.encode, 0/0)), (pcall(cjson.decode, '[1,]'))}
local t = {} t[1] = t return {(pcall(cjson.encode, t)), (pcall(cjson.decode, ('['):rep(1001)))}
return #cjson.encode(cjson.decode(('['):rep(1000) .. (']'):rep(1000)))
return {bit.tohex(bit.bxor(-1, 255)), bit.lshift(1, 31), bit.arshift(-8, 1), bit.bswap(1)}
return {bit.rol(3, 31), bit.ror(3, 1), bit.band(7, 12, 5), bit.bor(1, 2^31), bit.bnot(0)}
local t = {3, 1} table.insert(t, 1, 2) table.insert(t, 0) table.sort(t) return {table.remove(t), unpack(t)}
local f = coroutine.wrap(function(a) return coroutine.yield(a + 1) end) return {f(1), f(5)}
"""  # noqa: E501


def raw_replies(server, protocol, requests):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as link:
        marker = pack("ECHO", "~~")
        link.sendall(marker.join([pack("HELLO", protocol), *requests, pack("QUIT")]))
        return b"".join(iter(lambda: link.recv(1 << 16), b"")).split(b"$2\r\n~~\r\n")[1:-1]


def test_replies_are_redis_byte_for_byte(server, real_redis):
    requests = [("EVAL", script, 0) for script in AS_IN_REDIS.strip().split("\n")]
    requests += [("EVAL", "return {KEYS, ARGV}", count, "a", "b") for count in (-1, 0, 1, 3, "x")]
    requests += [("EVAL", f"#!{line}\nreturn 1", 0) for line in ("lua", "js", "lua flags=x")]
    requests += [("EVAL_RO", "redis.call('del', 'a')", 0), ("EVALSHA", "a" * 40, 0)]
    requests += [("EVAL", "#!lua flags=no-writes\nredis.call('del', 'a')", 0)]
    packed = [pack(*request) for request in requests]
    for protocol in (2, 3):
        ours, theirs = (raw_replies(it, protocol, packed) for it in (server, real_redis))
        assert list(zip(requests, ours, strict=True)) == list(zip(requests, theirs, strict=True))


def test_a_script_has_its_own_protocol(wire, lua):
    wire("HELLO 3"), wire("BF.ADD f a")
    ask = "return {type(redis.call('BF.EXISTS', 'f', 'a')), redis.call('BF.INFO', 'f').map ~= nil}"
    assert lua(f"redis.setresp(3) {ask}") == [b"boolean", True]
    assert lua(ask) == [b"number", None]


values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**13), 10**13) | st.text(),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(max_examples=60)
@given(values, st.binary())
def test_json_and_bytes_come_back_as_they_went(lua, value, data):
    script = """redis.call('SET', ARGV[2], ARGV[2])
        return {cjson.encode(cjson.decode(ARGV[1])), redis.call('GET', ARGV[2])}"""
    text, stored = lua(script, json.dumps(value, indent=1), data)
    assert (json.loads(text), stored) == (value, data)


SEARCHES = """local text, pattern = ARGV[1], ARGV[2]
local found = {}
local function note(...) for i = 1, select('#', ...) do
  found[#found + 1] = tostring((select(i, ...))) end end
note(text:find(pattern)) note(text:find(pattern, -3)) note(text:match(pattern, 2))
note(text:gsub(pattern, '<%0%1%%>')) note(text:gsub(pattern, {a = 1}, 2))
note(text:gsub(pattern, note))
for a, b in text:gmatch(pattern) do note(a, b) end
return table.concat(found, '|')"""
PIECES = [
    *(it + times for it in ("a", ".", "%d", "[^b]", "[]a]", "%(") for times in ("", *"*+-?")),
    *("(a*)", "(.-)", "()", "(.)%1", "((a)b?)", "%b()", "%f[%w]", "$", "^"),
]
plain_lua = lua51.LuaRuntime(encoding=None)


@settings(max_examples=150)
@given(
    st.text("aab1()^$\0", max_size=8), st.booleans(), st.lists(st.sampled_from(PIECES), max_size=4)
)
def test_the_slow_matcher_agrees_with_luas(lua, text, is_anchored, pieces):
    pattern = "^" * is_anchored + "z?" * 25 + "".join(pieces)  # too many options for the quick one
    plain_lua.globals()[b"ARGV"] = plain_lua.table(text.encode(), pattern.encode())
    try:
        expected = plain_lua.execute(SEARCHES.encode())
    except lua51.LuaError:
        assert isinstance(lua(SEARCHES, text, pattern), Error)
    else:
        assert lua(SEARCHES, text, pattern) == expected


def test_an_error_names_its_line(lua):
    reply = lua("local a\nlocal b = ('x'):sub({})\nreturn b")
    assert re.fullmatch(r"ERR user_script:2: bad argument .* on @user_script:2\.", reply)
