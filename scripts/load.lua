-- load.lua is one step of a restore, fenced by the version of the step before.
--
-- ARGV[1..2]   the version of the claim or the last step; the new version
-- ARGV[3]      "1" on the first step, which clears what the series held
-- ARGV[4]      "more", "finish", "halt", or "remove" for a deleted series
-- ARGV[5]      the lease in ms, for "more"; the reason, for "halt"; else the state
-- ARGV[6..9]   SQL's seq, token and event count; the time in seconds
-- ARGV[10]     when the series was last deleted, in Unix ms, or "0"
-- ARGV[11..13] where the log of ids starts and ends, and the size of its parts
-- ARGV[14..]   edits
--
-- Replies  {"ok"}
--          {"conflict"}  another restore has taken over; no write
local version = call('HGET', STATE, 'version')
if version == ARGV[2] then return {'ok'} end -- sent again after a lost reply
if version ~= ARGV[1] then return {'conflict'} end
local entries = call('XLEN', STREAM)

begin_writing()
if ARGV[4] == 'halt' then
  call('HSET', STATE, 'version', ARGV[2], 'halted', ARGV[5])
  return {'ok'}
end
if ARGV[3] == '1' then call('UNLINK', unpack(KEYS, 3, 9)) end
if ARGV[4] == 'remove' and entries == 0 then
  call('UNLINK', STATE, STREAM)
  return {'ok'}
end
write_edits(14)
if ARGV[4] == 'more' then
  call('HSET', STATE, 'version', ARGV[2], 'lease', string.format('%.0f', now_ms() + ARGV[5]))
  return {'ok'}
end

-- The group alone knows of entries that were deleted while pending. A new entry
-- for each keeps that for the worker to report.
local pending = redis.pcall('XPENDING', STREAM, GROUP, '-', '+', 10000)
for _, entry in ipairs(type(pending) == 'table' and pending or {}) do
  if #call('XRANGE', STREAM, entry[1], entry[1]) == 0 then call('XADD', STREAM, '*', VANISHED, entry[1]) end
end

-- A producer may choose its ids, so they tell which entries a deletion covers only
-- where nothing better does: in a Redis that had the series, and missed the deletion.
local s = call('HMGET', STATE, 'deletedNow', 'deletedAt', 'deletedUpTo', 'savedToken')
local deleted = '0-0'
if s[1] then
  deleted = s[1]
elseif s[2] == ARGV[10] then
  deleted = pending_count() and s[3] or deleted -- with no group, it is a new stream
elseif s[4] and ARGV[10] ~= '0' then
  deleted = last_entry(ARGV[10])
end
call('HDEL', STATE, 'deletedNow')
if ARGV[10] ~= '0' then call('HSET', STATE, 'deletedAt', ARGV[10], 'deletedUpTo', deleted) end

-- SQL knows no stream position, so all that the stream holds is counted again.
place_group('0')
call('HSET', STATE, 'version', ARGV[2], 'reader', '', 'state', ARGV[5], 'seq', ARGV[6], 'saved', ARGV[6],
  'savedToken', ARGV[7], 'savedHandled', ARGV[8], 'savedAt', ARGV[9], 'cursor', '0-0', 'kept', 0,
  'token', ARGV[7], 'logStart', ARGV[11], 'logEnd', ARGV[12], 'partSize', ARGV[13], 'hashes', hashes_present())
return {'ok'}
