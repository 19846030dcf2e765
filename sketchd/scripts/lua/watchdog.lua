-- Stops a script at its limits, in a way that nothing it can call will catch.

local host = (...).host
local is_late, MEMORY_KB = host.is_late, host.MEMORY_BYTES / 1024
local sethook, getinfo = debug.sethook, debug.getinfo
local gcinfo, collectgarbage = gcinfo, collectgarbage
local error, type = error, type

local INSTRUCTIONS = 200 -- between checks; few, as one of them may copy megabytes
local INSTRUCTIONS_WHEN_LARGE, LARGE_KB = 10, 20 * 1024

local watchdog = { null = newproxy() }
local stopped -- the reason, once there is one

function watchdog.stop(reason)
  stopped = stopped or reason
  error("stopped", 0)
end

local stop = watchdog.stop

function watchdog.check_memory()
  if gcinfo() > MEMORY_KB then
    collectgarbage()
    if gcinfo() > MEMORY_KB then stop(host.MEMORY) end
  end
end

local check_memory = watchdog.check_memory

function watchdog.check()
  if stopped or is_late() then stop(host.TIME) end
  check_memory()
end

local check = watchdog.check

local function hook()
  check()
  if gcinfo() > LARGE_KB then sethook(hook, "", INSTRUCTIONS_WHEN_LARGE) end
end

function watchdog.start()
  stopped = nil
  sethook(hook, "", INSTRUCTIONS)
end

-- Each coroutine has a hook of its own.
function watchdog.follow(thread)
  check()
  sethook(thread, hook, "", INSTRUCTIONS)
end

-- Why the script has to stop, if it has to, given an error that was caught.
function watchdog.reason(problem)
  -- Any other userdata is an exception of Python's, which can only have run out of memory.
  if problem == "not enough memory" or type(problem) == "userdata" and problem ~= watchdog.null then
    stopped = stopped or host.MEMORY
  end
  return stopped
end

-- For whoever has caught an error. It checks too, as the error may have been the hook's own.
function watchdog.caught(problem)
  watchdog.reason(problem)
  check()
end

-- The script's current line, or 0.
function watchdog.line()
  for level = 2, 2 * host.JSON_DEPTH + 20 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.source == "@user_script" then return frame.currentline end
  end
  return 0
end

-- Raise an error from the library, at the script's line.
function watchdog.fail(message)
  local line = watchdog.line()
  error(line > 0 and "user_script:" .. line .. ": " .. message or message, 0)
end

return watchdog
