-- keys.lua starts every script of a series, and names its keys.
--
-- KEYS[1]     state: a hash of the fields below
-- KEYS[2]     the stream
-- KEYS[3..4]  lists of the heads and bodies of the receipts not yet saved
-- KEYS[5..9]  hashes: ids, hours, days, months, groups
--
-- state         what Go keeps; without it the series needs a restore
-- version       random, and replaced by every write that Go has computed
-- reader        random, and set by the read that the next apply must follow
-- seq, saved    the last receipt counted, and the last that SQL is known to hold
-- token         the token of the last receipt counted
-- logStart, logEnd, partSize   the postings that the log of ids holds; see ids.Log
-- savedToken, savedHandled, savedAt   that receipt's token, event count and time
-- unsavedSince  when the oldest receipt not yet saved was counted, at the earliest
-- kept          stream entries that are counted and not yet trimmed
-- hashes        how many of the five hashes exist
-- cursor        the last stream entry counted
-- deletedAt     the last deletion that this Redis has met, in Unix ms
-- deletedUpTo   the last stream entry from before that deletion
-- deletedNow    the same for a deletion whose restore has not finished
-- lease         until when a restore is taken to be under way, in Unix ms
-- halted        why the series waits for an operator
local call = redis.call
local STATE, STREAM, HEADS, BODIES, IDS = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local GROUP, VANISHED = 'rollupd', 'rollupd:vanished'

-- unpack fails at 8,000 values, and at fewer in the embedded Redis.
local CHUNK = 1000

local function hashes_present()
  return call('EXISTS', KEYS[5], KEYS[6], KEYS[7], KEYS[8], KEYS[9])
end

-- A key of another type under a stream's name is somebody else's, and no series.
local function stream_length()
  local length = redis.pcall('XLEN', STREAM)
  return type(length) == 'number' and length or 0
end

-- intact says whether no key has gone missing.
local function intact(state, hashes, seq, saved)
  if not state or hashes_present() ~= tonumber(hashes) then return false end
  local receipts = seq - saved
  return redis.pcall('LLEN', HEADS) == receipts and redis.pcall('LLEN', BODIES) == receipts
end

-- restore marks the series as needing one.
local function restore()
  call('HDEL', STATE, 'state')
  return {'restore'}
end

-- Redis checks its memory limit only before a script's first write. Starting
-- with one that frees memory lets a full Redis count, save and trim its way out.
local function begin_writing()
  call('HDEL', STATE, 'lease')
end

-- place_group empties the pending list and has the group go on after an id.
-- SETID would keep that list, and the embedded Redis lacks it.
local function place_group(id)
  redis.pcall('XGROUP', 'DESTROY', STREAM, GROUP)
  call('XGROUP', 'CREATE', STREAM, GROUP, id, 'MKSTREAM')
end

-- pending_count is nil if the group is gone.
local function pending_count()
  local summary = redis.pcall('XPENDING', STREAM, GROUP)
  return type(summary) == 'table' and summary[1] or nil
end

-- last_entry returns the id of the stream's last entry up to an id, or "0-0".
local function last_entry(upto)
  local entry = stream_length() > 0 and call('XREVRANGE', STREAM, upto, '-', 'COUNT', 1)[1]
  return entry and entry[1] or '0-0'
end

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
