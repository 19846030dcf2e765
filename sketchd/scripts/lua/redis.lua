-- The `redis` package: a script's way to the server.

local modules = ...
local host, watchdog = modules.host, modules.watchdog
local decode, number_text = modules.resp.decode, modules.resp.number_text
local call, check_memory, MEMORY_BYTES = host.call, watchdog.check_memory, host.MEMORY_BYTES
local error, select, type, unpack = error, select, type, unpack

local state = { resp3 = false } -- of the script that is running
local redis = {
  LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
  REPL_NONE = 0, REPL_AOF = 1, REPL_SLAVE = 2, REPL_REPLICA = 2, REPL_ALL = 3,
  REDIS_VERSION = host.VERSION, REDIS_VERSION_NUM = host.VERSION_NUMBER,
}

local function raise(message)
  error({ err = "ERR " .. message })
end

-- A command's words as strings, or nil and an error.
local function words_of(...)
  local words, count, size = { ... }, select("#", ...), 0
  if count == 0 then
    return nil, "ERR Please specify at least one argument for this redis lib call"
  end
  for index = 1, count do
    local word = words[index]
    if type(word) == "string" then
      size = size + #word
    elseif type(word) == "number" then
      words[index] = number_text(word)
    else
      return nil, "ERR Lua redis lib command arguments must be strings or integers"
    end
  end
  if size > MEMORY_BYTES then watchdog.stop(host.MEMORY) end
  return words
end

function redis.pcall(...)
  local words, problem = words_of(...)
  if not words then return { err = problem } end
  check_memory() -- so that the reply fits
  local reply = call(state.resp3, unpack(words))
  if type(reply) == "number" then watchdog.stop(reply) end
  return (decode(reply, 1))
end

local protected_call = redis.pcall

function redis.call(...)
  local reply = protected_call(...)
  if type(reply) == "table" and reply.err then error(reply) end
  return reply
end

function redis.acl_check_cmd(...)
  local words, problem = words_of(...)
  if not words then error({ err = problem }) end
  local is_permitted = host.is_permitted(unpack(words))
  if is_permitted == nil then raise("Invalid command passed to redis.acl_check_cmd()") end
  return is_permitted
end

local function reply_maker(make)
  return function(...)
    if select("#", ...) == 1 and type((...)) == "string" then return make(...) end
    return { err = "ERR wrong number or type of arguments" }
  end
end

redis.status_reply = reply_maker(function(text) return { ok = text } end)
redis.error_reply = reply_maker(function(text)
  text = string.gsub(text, "^%-", "")
  return { err = string.find(text, " ", 1, true) and text or "ERR " .. text }
end)

local function text_of(value)
  return (type(value) == "string" or type(value) == "number") and value .. "" or ""
end

function redis.sha1hex(...)
  if select("#", ...) ~= 1 then raise("wrong number of arguments") end
  local text = text_of((...))
  check_memory()
  return host.sha1hex(text)
end

function redis.log(level, ...)
  local words = { ... }
  if select("#", ...) == 0 then raise("redis.log() requires two arguments or more.") end
  if type(level) ~= "number" then raise("First argument must be a number (log level).") end
  if not (level >= 0 and level <= 3) then raise("Invalid log level.") end
  for index = 1, select("#", ...) do words[index] = string.sub(text_of(words[index]), 1, 1024) end
  host.log(level, table.concat(words, " "))
end

function redis.setresp(version)
  version = tonumber(version)
  if version ~= 2 and version ~= 3 then raise("RESP version must be 2 or 3.") end
  state.resp3 = version == 3
end

function redis.replicate_commands()
  return true
end

function redis.set_repl(targets)
  if targets ~= redis.REPL_ALL then
    raise("every write is logged and replicated; only REPL_ALL is supported")
  end
end

return { package = redis, state = state }
