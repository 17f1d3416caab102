-- claim.lua starts a restore. It removes the state, so that nothing counts or
-- reads until load.lua has finished, and fences off any earlier restore.
--
-- ARGV[1]  the new version
-- ARGV[2]  "missing": only if there is no state, and no restore under way
--          "always", "deleted":  in any case, unless halted
--          "anew":    in any case, and forget what Redis has seen saved
-- ARGV[3]  the lease, in ms
--
-- Replies  {"ok", saved}  the last receipt that Redis has seen saved
--          {"present"}, {"busy"}, {"halted"}  no write
local s = call('HMGET', STATE, 'state', 'lease', 'halted', 'saved', 'version')
if s[3] and ARGV[2] ~= 'anew' then return {'halted'} end
local now = now_ms()
if ARGV[2] == 'missing' and s[5] ~= ARGV[1] then
  if s[1] then return {'present'} end
  if s[2] and tonumber(s[2]) > now then return {'busy'} end
end

call('HDEL', STATE, 'state', 'halted')
if ARGV[2] == 'deleted' then call('HSET', STATE, 'deletedNow', last_entry('+')) end
local saved = ARGV[2] ~= 'anew' and s[4] or '0'
call('HSET', STATE, 'version', ARGV[1], 'saved', saved, 'lease', string.format('%.0f', now + ARGV[3]))
return {'ok', saved}
