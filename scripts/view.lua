-- view.lua reads buckets together with the state that they belong to. It
-- writes nothing.
--
-- ARGV[1]  which of KEYS is the hash
--
-- Replies  {"ok", state, names and values}
--          {"restore"}  some state is missing
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved')
if not intact(s[1], s[2], s[3], s[4]) then return {'restore'} end
return {'ok', s[1], call('HGETALL', KEYS[tonumber(ARGV[1])])}
