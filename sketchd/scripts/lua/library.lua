-- The part of Lua's own library that scripts get. A function is wrapped if it could catch a stop,
-- outlast the time limit, or leave something behind for the next script.

local modules = ...
local host, watchdog = modules.host, modules.watchdog
local caught, check, fail = watchdog.caught, watchdog.check, watchdog.fail
local pcall, rawget, rawset, select, tonumber, type = pcall, rawget, rawset, select, tonumber, type
local insert, remove, sort, unpack = table.insert, table.remove, table.sort, unpack

local MOST_ELEMENTS = host.MEMORY_BYTES / 16
local MOST_RESULTS = 8000

local library = { is_seeded = false }
local contents = {} -- of each read-only table, which is itself empty

local function refuse()
  fail("Attempt to modify a readonly table")
end

function library.read_only(members)
  local front = setmetatable({}, { __index = members, __newindex = refuse, __metatable = false })
  contents[front] = members
  return front
end

local function some_of(source, names)
  local chosen = {}
  for name in names:gmatch("%S+") do chosen[name] = source[name] end
  return chosen
end

local globals = some_of(_G, [[
  _VERSION assert error gcinfo getmetatable ipairs next rawequal select setmetatable tonumber
  tostring type]])
local strings = some_of(string, "byte char format len lower reverse sub upper")
local tables = some_of(table, "concat getn maxn")
local coroutines = some_of(coroutine, "create running status yield")
local maths = some_of(math, [[
  abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min mod
  modf pi pow rad sin sinh sqrt tan tanh]])
library.globals = globals
library.packages = { string = strings, table = tables, coroutine = coroutines, math = maths }

function globals.rawset(target, key, value)
  if contents[target] then refuse() end
  return rawset(target, key, value)
end

function globals.rawget(target, key)
  return rawget(contents[target] or target, key)
end

function globals.pairs(target)
  local members = contents[target]
  if not members then return pairs(target) end
  return function(_, key) return next(members, key) end, target, nil
end

local function after_pcall(ok, ...)
  if ok then return true, ... end
  local problem = ...
  caught(problem)
  -- As in Redis, a failed redis.call is caught as its text.
  local text = type(problem) == "table" and rawget(problem, "err")
  return false, type(text) == "string" and text or problem
end

function globals.pcall(...)
  return after_pcall(pcall(...))
end

local function after_xpcall(handler, ok, ...)
  if ok then return true, ... end
  caught((...))
  return false, (select(2, after_pcall(pcall(handler, (...)))))
end

-- The handler runs after the stack has unwound. Lua would run it with the hook off.
function globals.xpcall(body, handler)
  return after_xpcall(handler, pcall(body))
end

local function after_resume(thread, ok, ...)
  if thread ~= coroutine.running() and coroutine.status(thread) ~= "normal" then
    debug.sethook(thread) -- or Lua would keep an entry for it for ever
  end
  if not ok then caught((...)) end
  return ok, ...
end

function coroutines.resume(thread, ...)
  if type(thread) ~= "thread" then fail("bad argument #1 to 'resume' (coroutine expected)") end
  watchdog.follow(thread)
  return after_resume(thread, coroutine.resume(thread, ...))
end

local function unless_failed(ok, ...)
  if not ok then error((...), 0) end
  return ...
end

function coroutines.wrap(body)
  local thread = coroutine.create(body)
  return function(...) return unless_failed(coroutines.resume(thread, ...)) end
end

function globals.collectgarbage(option)
  if option == "count" then return collectgarbage("count") end
  if option ~= nil and option ~= "collect" and option ~= "step" then
    fail("bad argument #1 to 'collectgarbage' (invalid option)")
  end
  check()
  return collectgarbage(option)
end

-- Lua 5.1 counts the results in a C int, which can overflow.
function globals.unpack(list, first, last)
  if type(list) == "table" then
    local from, to = tonumber(first) or 1, tonumber(last) or #list
    if not (to - from < MOST_RESULTS and math.abs(from) < 2 ^ 30 and math.abs(to) < 2 ^ 30) then
      fail("too many results to unpack")
    end
  end
  return unpack(list, first, last)
end

-- A table with holes can have a length far beyond its elements, and Lua would visit every place.
local function before_shifting(list, position)
  position = tonumber(position)
  if type(list) ~= "table" or not position then return end
  local moved = #list - position
  if not (moved <= MOST_ELEMENTS and position < 2 ^ 31) then fail("position out of bounds") end
  if moved > 10000 then check() end
end

function tables.insert(list, ...)
  if contents[list] then refuse() end
  if select("#", ...) > 1 then before_shifting(list, (...)) end
  return insert(list, ...)
end

function tables.remove(list, position)
  before_shifting(list, position)
  return remove(list, position)
end

local function is_less(a, b)
  return a < b
end

-- The hook runs only in Lua code, so that is what has to compare.
function tables.sort(list, comes_first)
  return sort(list, comes_first == nil and is_less or function(a, b) return comes_first(a, b) end)
end

function tables.foreachi(list, visit)
  for index = 1, #list do
    local result = visit(index, list[index])
    if result ~= nil then return result end
  end
end

function tables.foreach(members, visit)
  for key, value in globals.pairs(members) do
    local result = visit(key, value)
    if result ~= nil then return result end
  end
end

function strings.rep(text, times)
  local size = string.len(text) * (tonumber(times) or 1)
  if size > host.MEMORY_BYTES then watchdog.stop(host.MEMORY) end
  if size > 65536 then check() end
  return string.rep(text, size > 0 and times or 0)
end

for name, search in pairs(modules.patterns) do strings[name] = search end

function maths.randomseed(seed)
  math.randomseed(seed)
  library.is_seeded = true
end

function maths.random(...)
  if not library.is_seeded then maths.randomseed(host.seed()) end
  return math.random(...)
end

return library
