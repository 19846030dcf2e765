-- string.find, match, gmatch and gsub, within a script's time.
--
-- No hook runs inside Lua's own matcher, which can take exponential time and overflow the C stack.
-- So it is given only searches whose worst case is short. The rest are done here, in Lua.

local watchdog = (...).watchdog
local fail = watchdog.fail
local byte, char, sub = string.byte, string.char, string.sub
local find, gmatch, gsub, match = string.find, string.gmatch, string.gsub, string.match
local concat, setmetatable = table.concat, setmetatable
local tonumber, type, unpack = tonumber, type, unpack

local MOST_STEPS, LONGEST_QUICK, MOST_CAPTURES = 2e6, 200, 32
local SPECIAL = "[%^%$%*%+%?%.%(%[%%%-]"

local function text_of(value, position, name)
  if type(value) == "string" then return value end
  if type(value) == "number" then return value .. "" end
  local problem = "bad argument #%d to '%s' (string expected, got %s)"
  fail(string.format(problem, position, name, type(value)))
end

-- It errs on the side of too many: an escaped `*` counts as a repeat.
local function is_quick(text, pattern)
  if #pattern > LONGEST_QUICK then return false end
  local _, repeats = gsub(pattern, "[*+-]", "")
  local _, options = gsub(pattern, "?", "")
  local _, scans = gsub(pattern, "%%[b1-9]", "")
  return (#text + 1) ^ (1 + repeats + scans) * 2 ^ options * (#pattern + 1) <= MOST_STEPS
end

-- Which bytes a class such as `%a` or `[^,]` holds, asked of Lua's matcher as they come up.
local function class_of(class)
  local pattern = "^" .. (#class == 1 and find(class, "[%^%$]") and "%" or "") .. class
  return setmetatable({}, {
    __index = function(known, code)
      if #pattern > LONGEST_QUICK then watchdog.check() end
      known[code] = find(char(code), pattern) ~= nil
      return known[code]
    end,
  })
end

-- Where the class that starts at `at` ends.
local function class_end(pattern, at)
  local first = sub(pattern, at, at)
  if first == "%" then
    if at == #pattern then fail("malformed pattern (ends with '%')") end
    return at + 1
  elseif first == "[" then
    at = at + (sub(pattern, at + 1, at + 1) == "^" and 2 or 1)
    repeat
      if at > #pattern then fail("malformed pattern (missing ']')") end
      at = at + (sub(pattern, at, at) == "%" and 2 or 1)
    until sub(pattern, at, at) == "]"
  end
  return at
end

-- The pattern's items, and its count of captures.
local function parse(pattern, at)
  pattern = match(pattern, "^%Z*") -- Lua 5.1 reads no further
  local items, open, closed, captures = {}, {}, {}, 0
  while at <= #pattern do
    local first, two, item = sub(pattern, at, at), sub(pattern, at, at + 1), nil
    if first == "(" then
      captures = captures + 1
      if captures > MOST_CAPTURES then fail("too many captures") end
      if two == "()" then
        item, at, closed[captures] = { kind = "position", capture = captures }, at + 2, true
      else
        item, at, open[#open + 1] = { kind = "open", capture = captures }, at + 1, captures
      end
    elseif first == ")" then
      local capture = open[#open] or fail("invalid pattern capture")
      open[#open], closed[capture] = nil, true
      item, at = { kind = "close", capture = capture }, at + 1
    elseif two == "$" then
      item, at = { kind = "end" }, at + 1
    elseif two == "%b" then
      if at + 3 > #pattern then fail("unbalanced pattern") end
      item, at = { kind = "balance", byte(pattern, at + 2, at + 3) }, at + 4
    elseif two == "%f" then
      if sub(pattern, at + 2, at + 2) ~= "[" then fail("missing '[' after '%f' in pattern") end
      local last = class_end(pattern, at + 2)
      item, at = { kind = "frontier", class = class_of(sub(pattern, at + 2, last)) }, last + 1
    elseif find(two, "^%%%d") then
      local capture = tonumber(sub(two, 2))
      if not closed[capture] then fail("invalid capture index") end
      item, at = { kind = "again", capture = capture }, at + 2
    else
      local last = class_end(pattern, at)
      local times = match(pattern, "^[*+?-]?", last + 1)
      item, at = { times = times, class = class_of(sub(pattern, at, last)) }, last + 1 + #times
    end
    items[#items + 1] = item
  end
  if open[1] then fail("unfinished capture") end
  return items, captures
end

-- Gives a function that finds the first match from a place on: its start, its end, its captures.
local function searcher(text, pattern, may_anchor)
  local is_anchored = may_anchor and sub(pattern, 1, 1) == "^"
  local items, captures = parse(pattern, is_anchored and 2 or 1)
  local size, starts, ends = #text, {}, {}

  -- The place after a match of the items from `index` on, or nil.
  local function try(index, at)
    local item = items[index]
    if not item then return at end
    local times, class, kind = item.times, item.class, item.kind
    if times == "" then
      if at > size or not class[byte(text, at)] then return nil end
      at = at + 1
    elseif times == "-" then
      while true do
        local after = try(index + 1, at)
        if after or at > size or not class[byte(text, at)] then return after end
        at = at + 1
      end
    elseif times then
      local far, last = at, (times == "?" and at < size) and at or size
      while far <= last and class[byte(text, far)] do far = far + 1 end
      for from = far, times == "+" and at + 1 or at, -1 do
        local after = try(index + 1, from)
        if after then return after end
      end
      return nil
    elseif kind == "open" or kind == "position" then
      starts[item.capture] = at
    elseif kind == "close" then
      ends[item.capture] = at - 1
    elseif kind == "end" then
      if at <= size then return nil end
    elseif kind == "frontier" then
      if class[at > 1 and byte(text, at - 1) or 0] or not class[byte(text, at) or 0] then
        return nil
      end
    elseif kind == "again" then
      local earlier = ends[item.capture] and sub(text, starts[item.capture], ends[item.capture])
      if not earlier or sub(text, at, at + #earlier - 1) ~= earlier then return nil end
      at = at + #earlier
    else
      if byte(text, at) ~= item[1] then return nil end
      local depth = 1
      repeat
        at = at + 1
        local code = byte(text, at)
        if not code then return nil end
        depth = depth + (code == item[2] and -1 or code == item[1] and 1 or 0)
      until depth == 0
      at = at + 1
    end
    return try(index + 1, at)
  end

  return function(from)
    for start = from, is_anchored and from or size + 1 do
      local after = try(1, start)
      if after then
        local found = {}
        for capture = 1, captures do
          found[capture] =
            ends[capture] and sub(text, starts[capture], ends[capture]) or starts[capture]
        end
        return start, after - 1, found
      end
    end
  end, is_anchored
end

local function start_of(text, from)
  from = tonumber(from or 1) or fail("bad argument #3 (number expected)")
  from = math.modf(from)
  if from < 0 then from = #text + from + 1 end
  return from > #text and #text + 1 or from >= 1 and from or 1
end

local function results(text, first, last, found)
  if not first then return nil end
  if found[1] then return unpack(found) end
  return sub(text, first, last)
end

local function find_plain(text, wanted, from)
  if #text * #wanted <= MOST_STEPS then return find(text, wanted, from, true) end
  local head = sub(wanted, 1, 16)
  from = start_of(text, from)
  while true do
    watchdog.check()
    local first = find(text, head, from, true)
    if not first then return nil end
    if sub(text, first, first + #wanted - 1) == wanted then return first, first + #wanted - 1 end
    from = first + 1
  end
end

-- What gsub puts in place of one match.
local function replacement_for(replacement, whole, found)
  if not found[1] then found[1] = whole end
  local value
  if type(replacement) == "function" then
    value = replacement(unpack(found))
  elseif type(replacement) == "table" then
    value = replacement[found[1]]
  else
    value = gsub(replacement, "%%(.?)", function(sign)
      if not find(sign, "%d") then return sign == "" and "\0" or sign end
      return sign == "0" and whole or found[tonumber(sign)] or fail("invalid capture index")
    end)
  end
  if value and type(value) ~= "string" and type(value) ~= "number" then
    fail("invalid replacement value (a " .. type(value) .. ")")
  end
  return value or whole
end

local patterns = {}

function patterns.find(text, pattern, from, is_plain)
  text, pattern = text_of(text, 1, "find"), text_of(pattern, 2, "find")
  if is_plain or not find(pattern, SPECIAL) or not find(match(pattern, "^%Z*"), SPECIAL) then
    return find_plain(text, pattern, from)
  end
  if is_quick(text, pattern) then return find(text, pattern, from) end
  local first, last, found = searcher(text, pattern, true)(start_of(text, from))
  if not first then return nil end
  return first, last, unpack(found)
end

function patterns.match(text, pattern, from)
  text, pattern = text_of(text, 1, "match"), text_of(pattern, 2, "match")
  if is_quick(text, pattern) then return match(text, pattern, from) end
  return results(text, searcher(text, pattern, true)(start_of(text, from)))
end

function patterns.gmatch(text, pattern)
  text, pattern = text_of(text, 1, "gmatch"), text_of(pattern, 2, "gmatch")
  if is_quick(text, pattern) then return gmatch(text, pattern) end
  local search, from = searcher(text, pattern, false), 1
  return function()
    local first, last, found = search(from)
    if not first then return end
    from = last < first and first + 1 or last + 1
    return results(text, first, last, found)
  end
end

function patterns.gsub(text, pattern, replacement, most)
  text, pattern = text_of(text, 1, "gsub"), text_of(pattern, 2, "gsub")
  local is_text = type(replacement) ~= "function" and type(replacement) ~= "table"
  if is_text then replacement = text_of(replacement, 3, "gsub") end
  if is_quick(text, pattern) and (not is_text or #text * #replacement <= MOST_STEPS) then
    return gsub(text, pattern, replacement, most)
  end
  local search, is_anchored = searcher(text, pattern, true)
  most = tonumber(most or #text + 1) or fail("bad argument #4 to 'gsub' (number expected)")
  local parts, count, from, copied = {}, 0, 1, 0
  while count + 1 <= most do
    local first, last, found = search(from)
    if not first then break end
    count = count + 1
    parts[count] =
      sub(text, copied + 1, first - 1)
      .. replacement_for(replacement, sub(text, first, last), found)
    copied, from = last, last < first and first + 1 or last + 1
    if is_anchored then break end
  end
  parts[count + 1] = sub(text, copied + 1)
  return concat(parts), count
end

return patterns
