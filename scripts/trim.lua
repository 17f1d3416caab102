-- trim.lua checks that Redis continues a checkpoint that was read from SQL,
-- and drops the receipts and stream entries that the checkpoint covers.
--
-- ARGV[1..2]  the checkpoint's seq and token
-- ARGV[3]     the oldest stream id to keep, or "" to check and not trim
-- ARGV[4..5]  the checkpoint's event count and time
--
-- Replies  {"ok", work}  work is 0 once no receipt and no entry is left
--          {"ahead"}     Redis has seen a later checkpoint saved; no write
--          {"restore"}   state is missing or does not continue the checkpoint,
--                        and is now marked so
--          {"halted"}
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'savedToken', 'halted')
if s[6] then return {'halted'} end

if not intact(s[1], s[2], s[3], s[4]) then return restore() end

local covered = ARGV[1] - s[4]
if covered < 0 then return {'ahead'} end
local token = s[5]
if covered > 0 then token = string.sub(call('LINDEX', HEADS, covered - 1) or '', 1, 8) end
if token ~= ARGV[2] then return restore() end

local receipts = s[3] - s[4]
if covered > 0 and ARGV[3] ~= '' then
  -- Trimming first frees memory, so that this runs on a full Redis.
  local trimmed = call('XTRIM', STREAM, 'MINID', ARGV[3])
  call('LTRIM', HEADS, covered, -1)
  call('LTRIM', BODIES, covered, -1)
  receipts = receipts - covered
  local kept = receipts == 0 and 0 or call('HGET', STATE, 'kept') - trimmed
  call('HSET', STATE, 'saved', ARGV[1], 'savedToken', ARGV[2], 'savedHandled', ARGV[4], 'savedAt', ARGV[5],
    'unsavedSince', ARGV[5], 'kept', kept)
end
return {'ok', receipts + stream_length()}
