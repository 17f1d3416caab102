-- read.lua takes the next slice of a series: the group's pending entries,
-- whoever read them, and then new ones. Together they follow the cursor with
-- no gap, since apply acknowledges entries only in order.
--
-- ARGV[1]  a random reader, which only this Redis's history can know
-- ARGV[2]  about how many events to take
-- ARGV[3]  "1" to have the state even if there are no entries
--
-- Replies  {"ok", state, version, saved, savedAt, full, entries}
--          {"idle"}     no entries
--          {"restore"}  some state is missing
--          {"busy"}     the group is gone; restore once the blocks are saved
--          {"halted"}
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version', 'savedAt', 'halted')
if s[7] then return {'halted'} end
if not s[1] and call('TYPE', STREAM).ok ~= 'stream' then return {'idle'} end

local function restore()
  call('HDEL', STATE, 'state')
  return {'restore'}
end
if not intact(s[1], s[2], s[3], s[4]) then return restore() end

local room = tonumber(ARGV[2])
local summary = redis.pcall('XPENDING', STREAM, GROUP)
if type(summary) ~= 'table' or summary.err then
  if s[3] ~= s[4] then return {'busy'} end
  return restore()
end

local entries, taken = {}, 0
-- take returns whether the entry came from a forwarder, and so is large.
local function take(entry)
  taken = taken + 1
  entries[taken] = entry
  local fields = entry[2]
  if #fields == 2 then
    room = room - #fields[2] / 26 - 1
    return true
  end
  room = room - 2
  for i = 2, #fields, 2 do room = room - #fields[i] / 256 end
  return false
end

if summary[1] > 0 then
  for _, pending in ipairs(call('XPENDING', STREAM, GROUP, '-', '+', room)) do
    -- An entry that was deleted while pending is passed on as a note of that.
    take(call('XRANGE', STREAM, pending[1], pending[1])[1] or {pending[1], {VANISHED, pending[1]}})
    if room <= 0 then break end
  end
end

local count = 2
while room > 0 do
  local read = call('XREADGROUP', 'GROUP', GROUP, 'worker', 'COUNT', count, 'STREAMS', STREAM, '>')
  read = read and read[1] and read[1][2] or {}
  local large = false
  for _, entry in ipairs(read) do
    if room > 0 then large = take(entry) or large end
  end
  if #read < count then break end
  count = large and 2 or math.min(count * 8, 256, math.ceil(room / 3))
end

if taken == 0 and ARGV[3] ~= '1' then return {'idle'} end
begin_writing()
call('HSET', STATE, 'reader', ARGV[1])
return {'ok', s[1], s[5], s[4], s[6], room <= 0 and 1 or 0, entries}
