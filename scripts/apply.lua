-- apply.lua counts one batch: it checks its ids, then adds them to the log, writes
-- the buckets, appends the receipt and acknowledges the entries. Every check comes
-- before the first write.
--
-- The ids are checked here against all of the log, unless the worker's mirror is of
-- this very receipt. What has left the log, the worker must have filters for.
--
-- ARGV[1..3]    the version and reader that the batch was read at; the new version
-- ARGV[4..6]    the new state, seq and cursor
-- ARGV[7..8]    the receipt's head and body
-- ARGV[9]       the fingerprint of each of its postings, joined
-- ARGV[10..11]  the token that the mirror is of, or ""; how far the filters reach
-- ARGV[12]      the number of stream entries
-- ARGV[13..]    edits, then a list of the stream ids to acknowledge; if it is
--               empty, all up to the cursor are, by moving the group there
--
-- Replies  {"ok"}
--          {"repeats"}   an id may be counted already; no write
--          {"conflict"}  the series has moved on; no write
--          {"restore"}   the log has lost a part, and the state is now marked so
local FINGERPRINT = 10
-- Searching more bytes than this would hold Redis up, so the worker must do it.
local MOST_SEARCHED = 4000000

local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version', 'reader', 'token', 'logStart', 'logEnd', 'partSize', 'kept')
if s[5] == ARGV[3] then return {'ok'} end -- sent again after a lost reply
if s[5] ~= ARGV[1] or s[6] ~= ARGV[2] or not intact(s[1], s[2], s[3], s[4]) then return {'conflict'} end
local acks = check_edits(13)
if not pending_count() then return {'conflict'} end

local added, first, last, size = ARGV[9], tonumber(s[8]), tonumber(s[9]), tonumber(s[10])
local part = math.floor(last / size)
local open = last % size > 0 and redis.pcall('HGET', IDS, part) or ''
if redis.pcall('HLEN', IDS) ~= math.ceil(last / size) - first / size or #open ~= last % size * FINGERPRINT then return restore() end

if tonumber(ARGV[11]) < first then return {'repeats'} end
if ARGV[10] ~= s[7] and last > first then
  if (last - first) * #added > MOST_SEARCHED then return {'repeats'} end
  local log = table.concat(call('HVALS', IDS))
  if #log ~= (last - first) * FINGERPRINT then return restore() end
  for at = 1, #added, FINGERPRINT do
    if string.find(log, string.sub(added, at, at + FINGERPRINT - 1), 1, true) then return {'repeats'} end
  end
end

if ARGV[acks] == '0' then
  begin_writing()
  place_group(ARGV[6])
else
  call_list(acks, 'XACK', STREAM, GROUP) -- needs no memory, so it may be the first write
end
local at = 1
while at <= #added do
  local room = size * FINGERPRINT - #open
  call('HSET', IDS, part, open .. string.sub(added, at, at + room - 1))
  at, part, open = at + room, part + 1, ''
end
write_edits(13)
if call('RPUSH', HEADS, ARGV[7]) == 1 then call('HSET', STATE, 'unsavedSince', call('TIME')[1]) end
call('RPUSH', BODIES, ARGV[8])
call('HSET', STATE, 'version', ARGV[3], 'state', ARGV[4], 'seq', ARGV[5], 'cursor', ARGV[6], 'hashes', hashes_present(),
  'token', string.sub(ARGV[7], 1, 8), 'logEnd', last + #added / FINGERPRINT, 'kept', s[11] + ARGV[12])
return {'ok'}
