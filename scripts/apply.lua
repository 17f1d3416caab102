-- apply.lua counts one slice: it checks every id, then remembers the ids,
-- writes the buckets, appends the block and acknowledges the entries. Every
-- check comes before the first write.
--
-- ARGV[1..3]    the version and reader that the slice was read at; the new version
-- ARGV[4..6]    the new state, seq and cursor
-- ARGV[7..8]    the block's head and body
-- ARGV[9..11]   the ids: shard names, a count for each shard, and entries
-- ARGV[12..]    edits, then a run of the stream ids to acknowledge
--
-- Replies  {"ok"}
--          {"repeats", fingerprints}  these ids are counted already; no write
--          {"conflict"}               the series has moved on; no write
local NAME, FINGERPRINT, ENTRY, TAG_CORRECTED = 3, 10, 11, 254

local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version', 'reader')
if s[5] == ARGV[3] then return {'ok'} end -- sent again after a lost reply
if s[5] ~= ARGV[1] or s[6] ~= ARGV[2] or not intact(s[1], s[2], s[3], s[4]) then return {'conflict'} end
local acks = check_edits(12)
call('XLEN', STREAM)

local sub, find, byte = string.sub, string.find, string.byte
local names, counts, entries = ARGV[9], ARGV[10], ARGV[11]
local writes, repeats, at = {}, {}, 1
for first = 1, #counts, CHUNK / 2 do
  local size = math.min(CHUNK / 2, #counts - first + 1)
  local fields, write = {}, {}
  local name = (first - 1) * NAME
  for i = 1, size do
    fields[i] = sub(names, name + 1, name + NAME)
    name = name + NAME
  end
  local shards = call('HMGET', IDS, unpack(fields))
  local sizes = {byte(counts, first, first + size - 1)}
  for i = 1, size do
    local shard, after = shards[i], at + sizes[i] * ENTRY
    local added = sub(entries, at, after - 1)
    if shard then
      for entry = at, after - 1, ENTRY do
        local fingerprint = sub(entries, entry, entry + FINGERPRINT - 1)
        if find(shard, fingerprint, 1, true) and byte(entries, entry + FINGERPRINT) ~= TAG_CORRECTED then
          repeats[#repeats + 1] = fingerprint
        end
      end
      added = shard .. added
    end
    write[2 * i - 1] = fields[i]
    write[2 * i] = added
    at = after
  end
  writes[#writes + 1] = write
end
if #repeats > 0 then return {'repeats', repeats} end

run(acks, 'XACK', STREAM, GROUP) -- needs no memory, so it may be the first write
for _, write in ipairs(writes) do call('HSET', IDS, unpack(write)) end
write_edits(12)
if call('RPUSH', HEADS, ARGV[7]) == 1 then call('HSET', STATE, 'unsavedSince', call('TIME')[1]) end
call('RPUSH', BODIES, ARGV[8])
call('HINCRBY', STATE, 'kept', ARGV[acks])
call('HSET', STATE, 'version', ARGV[3], 'state', ARGV[4], 'seq', ARGV[5], 'cursor', ARGV[6], 'hashes', hashes_present())
return {'ok'}
