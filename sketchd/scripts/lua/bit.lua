-- The `bit` package that Redis has: operations on 32 bits, whose results are signed.

local fail = (...).watchdog.fail
local floor = math.floor
local WORD = 2 ^ 32

local function unsigned(value)
  local number = tonumber(value) or fail("bad argument to a bit operation (number expected)")
  number = (number + (2 ^ 52 + 2 ^ 51) - (2 ^ 52 + 2 ^ 51)) % WORD -- rounded, a half to even
  return number == number and number or 0
end

local function signed(word)
  return word >= WORD / 2 and word - WORD or word
end

-- `keeps` says what a bit of the result is, by how many of the two operands have it set.
local function bitwise(keeps)
  return function(first, ...)
    local result = unsigned(first)
    for index = 1, select("#", ...) do
      local a, b, place = result, unsigned((select(index, ...))), 1
      result = 0
      while a > 0 or b > 0 do
        local low_a, low_b = a % 2, b % 2
        if keeps[low_a + low_b] then result = result + place end
        a, b, place = (a - low_a) / 2, (b - low_b) / 2, place * 2
      end
    end
    return signed(result)
  end
end

local function left(word, places)
  return word % 2 ^ (32 - places) * 2 ^ places
end

local function right(word, places)
  return floor(word / 2 ^ places)
end

local function shifting(shift)
  return function(value, places) return signed(shift(unsigned(value), unsigned(places) % 32)) end
end

local bit = {
  band = bitwise({ false, true }),
  bor = bitwise({ true, true }),
  bxor = bitwise({ true, false }),
  lshift = shifting(left),
  rshift = shifting(right),
  arshift = shifting(function(word, places) return right(signed(word), places) end),
  rol = shifting(function(word, places) return left(word, places) + right(word, 32 - places) end),
  ror = shifting(function(word, places) return right(word, places) + left(word, 32 - places) end),
}

function bit.tobit(value)
  return signed(unsigned(value))
end

function bit.bnot(value)
  return signed(WORD - 1 - unsigned(value))
end

function bit.bswap(value)
  local word, swapped = unsigned(value), 0
  for places = 0, 24, 8 do swapped = swapped * 256 + right(word, places) % 256 end
  return signed(swapped)
end

function bit.tohex(value, digits)
  digits = bit.tobit(digits or 8)
  local text = string.format(digits < 0 and "%08X" or "%08x", unsigned(value))
  return string.sub(text, 9 - math.min(8, math.abs(digits)))
end

return bit
