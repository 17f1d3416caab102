-- unsaved.lua returns receipts that SQL is not yet known to hold. It writes nothing.
--
-- ARGV[1]  the receipt to start after, or "0" for the last one saved
-- ARGV[2]  stop once past this many bytes
-- ARGV[3]  "1" to have each head followed by its body
--
-- Replies  {"ok", state, saved, savedToken, stream length, receipts}
--          {"restore", stream length}  some state is missing
--          {"halted"}
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'savedToken', 'halted')
if s[6] then return {'halted'} end
local length = stream_length()
if not intact(s[1], s[2], s[3], s[4]) then return {'restore', length} end

local receipts, room = {}, tonumber(ARGV[2])
local at, last = math.max(ARGV[1] - s[4], 0), s[3] - s[4] - 1
local step = 1
while at <= last and room > 0 do
  local heads = call('LRANGE', HEADS, at, at + step - 1)
  local bodies = ARGV[3] == '1' and call('LRANGE', BODIES, at, at + step - 1)
  for i, head in ipairs(heads) do
    receipts[#receipts + 1] = head
    room = room - #head
    if bodies then
      receipts[#receipts + 1] = bodies[i]
      room = room - #bodies[i]
    end
  end
  at, step = at + step, math.min(step * 2, 8)
end
return {'ok', s[1], s[4], s[5], length, receipts}
