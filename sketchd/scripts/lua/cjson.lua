-- The `cjson` package that Redis has, with its default settings. It is in Lua so that the limits
-- on time and memory hold within it.

local modules = ...
local fail, null, MOST_DEPTH = modules.watchdog.fail, modules.watchdog.null, modules.host.JSON_DEPTH
local char, find, format, gsub, match, sub =
  string.char, string.find, string.format, string.gsub, string.match, string.sub
local concat, floor, next, rawget, type = table.concat, math.floor, next, rawget, type

local cjson = { null = null }

local UNESCAPED = {
  b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", ['"'] = '"', ["/"] = "/", ["\\"] = "\\",
}
local ESCAPED = { ["\127"] = "\\u007f" }
for code = 0, 31 do ESCAPED[char(code)] = format("\\u%04x", code) end
for letter, character in next, UNESCAPED do ESCAPED[character] = "\\" .. letter end

local function quoted(text)
  return '"' .. gsub(text, '[%c"/\\]', ESCAPED) .. '"'
end

local function number_text(number)
  if number - number ~= 0 then fail("Cannot serialise number: must not be NaN or Inf") end
  return format("%.14g", number)
end

-- 0 for a table that is to be an object.
local function array_length(value)
  local length, count = 0, 0
  for key in next, value do
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then return 0 end
    length, count = key > length and key or length, count + 1
  end
  if length > 10 and length > 2 * count then
    fail("Cannot serialise table: excessively sparse array")
  end
  return length
end

local function encode(value, depth)
  local kind = type(value)
  if kind == "string" then return quoted(value) end
  if kind == "number" then return number_text(value) end
  if kind == "boolean" then return value and "true" or "false" end
  if value == nil or value == null then return "null" end
  if kind ~= "table" then fail("Cannot serialise " .. kind .. ": type not supported") end
  if depth > MOST_DEPTH then fail("Cannot serialise, excessive nesting (" .. depth .. ")") end
  local parts, length = {}, array_length(value)
  for index = 1, length do parts[index] = encode(rawget(value, index), depth + 1) end
  if length > 0 then return "[" .. concat(parts, ",") .. "]" end
  for key, member in next, value do
    if type(key) == "number" then key = number_text(key) end
    if type(key) ~= "string" then
      fail("Cannot serialise " .. type(key) .. ": table key must be a number or string")
    end
    parts[#parts + 1] = quoted(key) .. ":" .. encode(member, depth + 1)
  end
  return "{" .. concat(parts, ",") .. "}"
end

function cjson.encode(...)
  if select("#", ...) ~= 1 then fail("bad argument #1 to 'encode' (expected 1 argument)") end
  return encode((...), 1)
end

local TOKENS = {
  [""] = "T_END", ["{"] = "T_OBJ_BEGIN", ["}"] = "T_OBJ_END", ["["] = "T_ARR_BEGIN",
  ["]"] = "T_ARR_END", [":"] = "T_COLON", [","] = "T_COMMA", ['"'] = "T_STRING",
}
local WORDS = { ["true"] = true, ["false"] = false, null = null }

local function expected(what, text, at, found)
  found = found or TOKENS[sub(text, at, at)] or "invalid token"
  fail("Expected " .. what .. " but found " .. found .. " at character " .. at)
end

-- The next character that is not a space, and its place.
local function peek(text, at)
  at = find(text, "[^ \t\r\n]", at) or #text + 1
  return sub(text, at, at), at
end

local function utf8(code)
  if code < 0x80 then return char(code) end
  local tail, room = "", 0x40
  repeat
    tail, code, room = char(0x80 + code % 0x40) .. tail, floor(code / 0x40), room / 2
  until code < room
  return char(0x100 - 2 * room + code) .. tail
end

local function unicode_escape(text, at)
  local code = tonumber(match(text, "^\\u(%x%x%x%x)", at) or "", 16)
  if code and (code < 0xD800 or code > 0xDFFF) then return utf8(code), at + 6 end
  local low = tonumber(match(text, "^\\u([dD][c-fC-F]%x%x)", at + 6) or "", 16)
  if not (code and low and code < 0xDC00) then
    expected("value", text, at, "invalid unicode escape code")
  end
  return utf8(0x10000 + (code - 0xD800) * 0x400 + low - 0xDC00), at + 12
end

local function decode_string(text, at)
  local parts, count = {}, 0
  at = at + 1
  while true do
    local mark = find(text, '["\\%z]', at) or #text + 1
    local sign, letter = sub(text, mark, mark), sub(text, mark + 1, mark + 1)
    parts[count + 1], count = sub(text, at, mark - 1), count + 2
    if sign == '"' then return concat(parts), mark + 1 end
    if sign ~= "\\" then expected("value", text, mark, "unexpected end of string") end
    if letter == "u" then
      parts[count], at = unicode_escape(text, mark)
    else
      parts[count], at =
        UNESCAPED[letter] or expected("value", text, mark, "invalid escape code"), mark + 2
    end
  end
end

-- The value that starts at `at` or after spaces, and the place after it.
local function decode(text, at, depth)
  local first, sign, key
  first, at = peek(text, at)
  if first == '"' then return decode_string(text, at) end
  if first ~= "[" and first ~= "{" then
    local word = match(text, "^[%w.+-]*", at)
    local value = WORDS[word]
    if value == nil then value = tonumber(word) or expected("value", text, at) end
    return value, at + #word
  end
  if depth > MOST_DEPTH then
    fail("Found too many nested data structures (" .. depth .. ") at character " .. at)
  end
  local members, count, closer = {}, 0, first == "[" and "]" or "}"
  sign, at = peek(text, at + 1)
  if sign == closer then return members, at + 1 end
  while true do
    count = count + 1
    key = count
    if first == "{" then
      sign, at = peek(text, at)
      if sign ~= '"' then expected("object key string", text, at) end
      key, at = decode_string(text, at)
      sign, at = peek(text, at)
      if sign ~= ":" then expected("colon", text, at) end
      at = at + 1
    end
    members[key], at = decode(text, at, depth + 1)
    sign, at = peek(text, at)
    if sign == closer then return members, at + 1 end
    if sign ~= "," then
      expected(first == "[" and "comma or array end" or "comma or object end", text, at)
    end
    at = at + 1
  end
end

function cjson.decode(text)
  if type(text) == "number" then text = text .. "" end
  if type(text) ~= "string" then
    fail("bad argument #1 to 'decode' (string expected, got " .. type(text) .. ")")
  end
  local value, after = decode(text, 1, 1)
  local sign, at = peek(text, after)
  if sign ~= "" then expected("the end", text, at) end
  return value
end

return cjson
