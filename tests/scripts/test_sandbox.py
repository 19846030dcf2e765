"""What a script cannot reach, and the limits at which it is stopped."""

import pytest

from sketchd.scripts import limits
from tests.support import Error

LOOP = "function() while true do end end"
HOG = "function() local s = 'x' while true do s = s .. s .. s .. s end end"
CATCHERS = (
    "({})()",
    "pcall({})",
    "xpcall({}, function() return 1 end)",
    "xpcall(error, {})",
    "coroutine.resume(coroutine.create({}))",
    "pcall(coroutine.wrap({}))",
)


def test_nothing_leads_out(lua):
    names = "python io os debug package require module load loadstring loadfile dofile print"
    for name in [*names.split(), "getfenv", "setfenv", "newproxy"]:
        assert "nonexistent global" in lua(f"return {name}")
    assert lua("return {string.dump == nil, ('').dump == nil, type(redis.call)}") == [
        1,
        1,
        b"function",
    ]
    assert "not bytecode" in lua(b"\x1bLuaQ\x00\x01\x04\x08\x04\x08\x00")


def test_nothing_is_left_for_the_next_script(lua):
    for target in (
        "_G",
        "string",
        "redis",
        "cjson",
        "getmetatable('')",
        "getmetatable('').__index",
    ):
        for change in ("T[1] = 1", "rawset(T, 1, 1)", "table.insert(T, 1)", "setmetatable(T, {})"):
            assert isinstance(lua(f"local T = {target} {change}"), Error)
        assert lua(f"local _, T = pairs({target}) T[1] = 1").startswith("ERR")
    lua("KEYS[1] = 'left' setmetatable(ARGV, {__index = type}) math.randomseed(1)")
    assert lua("return {KEYS[1] == nil, ARGV[1] == nil, _G.KEYS == KEYS}") == [1, 1, 1]
    draw = "return math.random(2^30)"
    assert lua(f"math.randomseed(1) {draw}") == lua(f"math.randomseed(1) {draw}")
    assert len({lua("math.randomseed(1)") or lua(draw) for _ in range(3)}) > 1
    assert "invalid option" in lua("collectgarbage('stop')")


@pytest.mark.parametrize(
    "script",
    [
        *(catcher.format(LOOP) + " return 1" for catcher in CATCHERS),
        "local function f() while true do pcall(f) end end f()",
        "local function f(n) for i = 1, n do coroutine.wrap(f)(n - 1) end end f(30)",
        "while true do redis.pcall('ping') end",
        "return ('a'):rep(40):find(('a*'):rep(40) .. 'b')",
        "return ('a'):rep(1e6):gsub('.-b', '')",
        "return ('a'):rep(2e6):find(('a'):rep(1e6) .. 'b', 1, true)",
        "while true do (''):rep(2^31 - 1) end",
    ],
)
def test_time_runs_out(impatient, script):
    wire = impatient.wire()
    assert "time limit" in wire("EVAL", script, 0)
    assert wire("PING") == b"PONG"


@pytest.mark.parametrize(
    "script",
    [
        f"pcall(coroutine.wrap(function() xpcall({HOG}, type) end)) return 1",
        "pcall(string.rep, 'x', 2^31) return 1",
        "local s, t = ('x'):rep(1e6), {} for i = 1, 100 do t[i] = s .. i end return 1",
        "local s, t = ('x'):rep(1e6), {} for i = 1, 99 do t[i] = s end redis.pcall(unpack(t))",
        "local s = ('x'):rep(1e6) for i = 1, 40 do s = {s, s} end return s",
    ],
)
def test_memory_runs_out(lua, script):
    assert "memory limit" in lua(script)
    assert lua("return 1") == 1


def test_garbage_is_not_held_against_a_script(lua):
    assert lua("local s = ('x'):rep(1e6) for i = 1, 200 do local t = s .. i end return 1") == 1


def test_other_limits(lua):
    nest = "local t = {} for i = 2, ARGV[1] do t = {t} end return t"
    assert isinstance(lua(nest, limits.REPLY_DEPTH), list)
    assert "depth limit" in lua(nest, limits.REPLY_DEPTH + 1)
    assert "depth limit" in lua("local t = {} t.map = {[t] = t} return t")
    assert "at most" in lua(" " * (limits.SOURCE_BYTES + 1))
    assert "stack overflow" in lua("local function f() return 1 + f() end return f()")
    assert "stack overflow" in lua("return ('a'):rep(3e4):find(('a?'):rep(3e4))")
    assert "too many results" in lua("return unpack({}, 0, 2^31 - 1)")
    assert "out of bounds" in lua("table.insert({}, -2^31, 1)")
    assert "at most 5" in lua(
        "local s = 'x' return function() return function(a,b,c,d,e,f,...) end end"
    )
    assert lua("return (function(a, b, c, d, e, ...) return 1.5, true end)()") == 1
