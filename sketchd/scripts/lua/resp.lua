-- Redis's conversions between RESP and Lua's values.

local modules = ...
local host, stop = modules.host, modules.watchdog.stop
local byte, find = string.byte, string.find
local format, gsub, sub = string.format, string.gsub, string.sub
local concat, next, rawget, tonumber, type = table.concat, next, rawget, tonumber, type
local MEMORY_BYTES, REPLY_DEPTH = host.MEMORY_BYTES, host.REPLY_DEPTH

local INTEGER, BULK, ARRAY, STATUS, ERROR, NULL, BOOLEAN, DOUBLE, MAP, SET =
  byte(":$*+-_#,%~", 1, -1)
local TWO_63 = 2 ^ 63

local resp = {}

-- The value that starts at `at`, and where the next one starts.
local function decode(data, at)
  local kind, line_end = byte(data, at), find(data, "\r", at, true)
  local line = sub(data, at + 1, line_end - 1)
  at = line_end + 2
  if kind == INTEGER then return tonumber(line), at end
  if kind == STATUS then return { ok = line }, at end
  if kind == ERROR then return { err = line }, at end
  if kind == NULL then return nil, at end
  if kind == BOOLEAN then return line == "t", at end
  if kind == DOUBLE then return { double = tonumber(line) }, at end
  local count = tonumber(line)
  if count < 0 then return false, at end
  if kind == BULK then return sub(data, at, at + count - 1), at + count + 2 end
  local elements, key = {}, nil
  if kind == ARRAY then
    for index = 1, count do elements[index], at = decode(data, at) end
    return elements, at
  elseif kind == MAP or kind == SET then
    for _ = 1, count do
      key, at = decode(data, at)
      if kind == SET then elements[key] = true else elements[key], at = decode(data, at) end
    end
    return { [kind == SET and "set" or "map"] = elements }, at
  end
  local text = { format = sub(data, at, at + 2), string = sub(data, at + 4, at + count - 1) }
  return { verbatim_string = text }, at + count + 2
end

resp.decode = decode

-- The shortest text that reads back as the same number.
function resp.number_text(number)
  if number % 1 == 0 and -TWO_63 < number and number < TWO_63 then return format("%d", number) end
  if number ~= number then return "nan" end
  local text
  for digits = 15, 17 do
    text = format("%." .. digits .. "g", number)
    if tonumber(text) == number then break end
  end
  return (gsub(text, "e%-0", "e-"))
end

local function integer(number)
  if -TWO_63 < number and number < TWO_63 then return format(":%d\r\n", number) end
  return ":-9223372036854775808\r\n" -- as Redis gives on x86
end

local function bulk(text)
  return "$" .. #text .. "\r\n" .. text .. "\r\n"
end

local function one_line(text)
  return (gsub(text, "[\r\n]", " "))
end

local function field(value, name, kind)
  local found = rawget(value, name)
  return type(found) == kind and found
end

-- A table that stands for a single value, in RESP.
local function tagged(value, resp3)
  local found = field(value, "err", "string")
  if found then return "-" .. one_line(found) .. "\r\n" end
  found = field(value, "ok", "string")
  if found then return "+" .. one_line(found) .. "\r\n" end
  found = field(value, "double", "number")
  if found then
    found = resp.number_text(found)
    return resp3 and "," .. found .. "\r\n" or bulk(found)
  end
  found = field(value, "big_number", "string")
  if found then return resp3 and "(" .. one_line(found) .. "\r\n" or bulk(one_line(found)) end
  found = field(value, "verbatim_string", "table")
  local form = found and field(found, "format", "string")
  local text = found and field(found, "string", "string")
  if form and text then
    if not resp3 then return bulk(text) end
    return "=" .. #text + 4 .. "\r\n" .. sub(form .. "   ", 1, 3) .. ":" .. text .. "\r\n"
  end
end

-- Nil for a table that holds other values.
local function single(value, resp3, has_booleans)
  local kind = type(value)
  if kind == "number" then return integer(value) end
  if kind == "string" then return bulk(value) end
  if kind == "table" then return tagged(value, resp3) end
  if kind == "boolean" and has_booleans then
    if resp3 then return value and "#t\r\n" or "#f\r\n" end
    return value and ":1\r\n" or ":0\r\n"
  end
  return value == true and ":1\r\n" or resp3 and "_\r\n" or "$-1\r\n"
end

-- `resp3` is the client's protocol, and `has_booleans` says that the script chose RESP3.
function resp.encode(reply, resp3, has_booleans)
  local whole = single(reply, resp3, has_booleans)
  if whole then return whole end
  local parts, count, size = {}, 0, 0

  local function add(value, depth)
    local text = single(value, resp3, has_booleans)
    count = count + 1
    if text then
      parts[count], size = text, size + #text
      if size > MEMORY_BYTES then stop(host.MEMORY) end
      return
    end
    if depth > REPLY_DEPTH then stop(host.DEPTH) end
    local header, length, kind = count, 0, "*"
    parts[header] = ""
    local map = field(value, "map", "table")
    local members = map or field(value, "set", "table")
    if members then
      for key, element in next, members do
        add(key, depth + 1)
        if map then add(element, depth + 1) end
        length = length + ((map and not resp3) and 2 or 1)
      end
      if resp3 then kind = map and "%" or "~" end
    else
      while rawget(value, length + 1) ~= nil do
        length = length + 1
        add(value[length], depth + 1)
      end
    end
    parts[header] = kind .. length .. "\r\n"
  end

  add(reply, 1)
  return concat(parts)
end

return resp
