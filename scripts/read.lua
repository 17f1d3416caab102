-- read.lua starts a turn. It takes the group's pending entries, whoever read
-- them, and then new ones. Together they follow the cursor with no gap, since
-- apply acknowledges entries only in order.
--
-- ARGV[1]  a random reader, which only this Redis's history can know
-- ARGV[2]  stop once past this many bytes of pending entries
-- ARGV[3]  "1" to have the state even if there are no entries
--
-- Replies  {"ok", state, version, saved, savedAt, about how many entries wait, entries, backlog_end,
--           deletedAt, deletedUpTo}
--            where backlog_end, if not "", ends a backlog that the caller may read itself
--          {"idle"}     no entries
--          {"restore"}  some state is missing
--          {"busy"}     the group is gone; restore once the receipts are saved
--          {"halted"}

-- An entry costs about 5 µs here, so from FEW new ones on, all but the first are
-- left to the caller.
local PENDING, FEW = 256, 8

local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version', 'savedAt', 'halted', 'kept', 'deletedAt', 'deletedUpTo')
if s[7] then return {'halted'} end
if not s[1] and call('TYPE', STREAM).ok ~= 'stream' then return {'idle'} end

if not intact(s[1], s[2], s[3], s[4]) then return restore() end

local pending = pending_count()
if not pending then
  if s[3] ~= s[4] then return {'busy'} end
  return restore()
end

local entries, room = {}, tonumber(ARGV[2])
local function take(entry)
  entries[#entries + 1] = entry
  local fields = entry[2]
  for i = 2, #fields, 2 do room = room - #fields[i] end
end

if pending > 0 then
  for _, held in ipairs(call('XPENDING', STREAM, GROUP, '-', '+', PENDING)) do
    -- An entry that was deleted while pending is passed on as a note of that.
    take(call('XRANGE', STREAM, held[1], held[1])[1] or {held[1], {VANISHED, held[1]}})
    if room <= 0 then break end
  end
end

-- Deleted entries upset this count, so it only chooses how to read.
local waiting = math.max(call('XLEN', STREAM) - s[8], pending)
local more = room <= 0 or #entries < pending
if not more then
  local count = waiting < FEW and FEW or 1
  local read = call('XREADGROUP', 'GROUP', GROUP, 'worker', 'COUNT', count, 'STREAMS', STREAM, '>')
  read = read and read[1] and read[1][2] or {}
  for _, entry in ipairs(read) do take(entry) end
  more = #read == count
end
if #entries == 0 and ARGV[3] ~= '1' then return {'idle'} end

-- Only the pending list shows a deleted entry, so no backlog may skip any of it.
local backlog_end = more and #entries >= pending and call('XREVRANGE', STREAM, '+', '-', 'COUNT', 1)[1]
begin_writing()
call('HSET', STATE, 'reader', ARGV[1])
return {'ok', s[1], s[5], s[4], s[6], waiting, entries, backlog_end and backlog_end[1] or '', s[9] or 0, s[10] or '0-0'}
