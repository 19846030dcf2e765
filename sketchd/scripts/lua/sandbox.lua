-- What a script can see, and how it is compiled and run. All that scripts share is read-only.

local modules = ...
local watchdog, library, state = modules.watchdog, modules.library, modules.redis.state
local globals, read_only, encode = library.globals, library.read_only, modules.resp.encode
local sethook, xpcall = debug.sethook, xpcall

local packages = library.packages
packages.redis, packages.cjson, packages.bit = modules.redis.package, modules.cjson, modules.bit
for name, members in pairs(packages) do globals[name] = read_only(members) end

local environment = read_only(globals)
globals._G = environment
setmetatable(globals, {
  __index = function(_, name)
    name = type(name) == "string" and string.sub(name, 1, 128) or "?"
    watchdog.fail("Script attempted to access nonexistent global variable '" .. name .. "'")
  end,
})

-- From here on, a string's methods are the scripts' own, so the library uses none.
local string_metatable = getmetatable("")
string_metatable.__index = packages.string
string_metatable.__metatable = read_only({ __index = globals.string })

local sandbox = { collect = function() collectgarbage() end }

-- The function and its bytecode, or nil and what is wrong.
function sandbox.compile(code)
  if string.byte(code) == 27 then return nil, "a script has to be source code, not bytecode" end
  local compiled, problem = loadstring(code, "@user_script")
  if not compiled then return nil, problem end
  return setfenv(compiled, environment), string.dump(compiled)
end

local script, resp3, line

local function body()
  local reply = script()
  watchdog.check_memory()
  return encode(reply, resp3, state.resp3)
end

local function note_line(problem)
  line = watchdog.line()
  return problem
end

-- It runs nothing of the script's, such as a `__tostring`.
local function describe(problem)
  if type(problem) == "table" then
    local text = rawget(problem, "err")
    return type(text) == "string" and text or "ERR unknown error"
  end
  local place = line > 0 and "user_script:" .. line .. ": " or ""
  return "ERR " .. string.gsub(string.sub(tostring(problem), 1, 65536), "^library:%d+: ", place)
end

local function finish()
  sethook()
  globals.KEYS, globals.ARGV, script = false, false, nil
end

finish()

-- Gives the reply in RESP; or an error and its line; or the number of the reason for a stop.
function sandbox.run(compiled, keys, arguments, is_resp3)
  script, resp3, line = compiled, is_resp3, 0
  globals.KEYS, globals.ARGV, state.resp3, library.is_seeded = keys, arguments, false, false
  watchdog.start()
  local ok, result = xpcall(body, note_line)
  finish()
  if ok then return result end
  local reason = watchdog.reason(result)
  if reason then return reason end
  return describe(result), line
end

-- For when `run` itself was cut short.
function sandbox.recover()
  finish()
  return watchdog.reason("not enough memory")
end

return sandbox
