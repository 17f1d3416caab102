-- view.lua reads buckets together with the state that they belong to. It
-- writes nothing.
--
-- ARGV[1]    which of KEYS is the hash
-- ARGV[2..]  the fields to read; none for the whole hash
--
-- Replies  {"ok", state, names and values}
--          {"restore"}  some state is missing
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved')
if not intact(s[1], s[2], s[3], s[4]) then return {'restore'} end
local hash = KEYS[tonumber(ARGV[1])]
if #ARGV == 1 then return {'ok', s[1], call('HGETALL', hash)} end

local found, n = {}, 0
for first = 2, #ARGV, CHUNK do
  local last = math.min(first + CHUNK - 1, #ARGV)
  local values = call('HMGET', hash, unpack(ARGV, first, last))
  for i = first, last do
    if values[i - first + 1] then
      found[n + 1], found[n + 2] = ARGV[i], values[i - first + 1]
      n = n + 2
    end
  end
end
return {'ok', s[1], found}
