-- edits.lua reads counted lists of arguments, and writes them to the hashes.

-- call_list calls command on the list that starts at ARGV[at] with its length, and
-- returns the place after it.
local function call_list(at, command, ...)
  local last = at + ARGV[at]
  local key, group = ...
  for first = at + 1, last, CHUNK do
    local upto = math.min(first + CHUNK - 1, last)
    if group then
      call(command, key, group, unpack(ARGV, first, upto))
    else
      call(command, key, unpack(ARGV, first, upto))
    end
  end
  return last + 1
end

-- Edits are, for each of the five hashes, a list for HSET and one for HDEL.
-- check_edits fails on a key of another type, which must happen before any write.
local function check_edits(at)
  for i = 5, 9 do
    local sets = tonumber(ARGV[at])
    local deletes = tonumber(ARGV[at + sets + 1])
    if sets + deletes > 0 then call('HLEN', KEYS[i]) end
    at = at + sets + deletes + 2
  end
  return at
end

local function write_edits(at)
  for i = 5, 9 do
    at = call_list(call_list(at, 'HSET', KEYS[i]), 'HDEL', KEYS[i])
  end
  return at
end
