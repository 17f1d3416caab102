-- peek.lua says how far a series has got. It writes nothing.
--
-- Replies  {"ok", state, halted, entries not yet counted, receipts not yet saved,
--           events in saved receipts, about when the oldest of those receipts was counted}
--          where state is "" if the series needs a restore
--          {"absent"}  it needs a restore, is not halted, and has no stream
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'halted', 'kept', 'cursor', 'savedHandled', 'unsavedSince')
local length = stream_length()
if not intact(s[1], s[2], s[3], s[4]) then
  if not s[5] and call('EXISTS', STREAM) == 0 then return {'absent'} end
  return {'ok', '', s[5] or '', length, 0, 0, 0}
end

local waiting = length - s[6]
if waiting <= 0 then
  -- Deleted entries upset that count, so a zero is checked.
  waiting = pending_count() or 0
  if waiting == 0 and length > 0 then waiting = #call('XRANGE', STREAM, '(' .. s[7], '+', 'COUNT', 1) end
end
return {'ok', s[1], '', waiting, s[3] - s[4], s[8], s[9] or 0}
