-- apply.lua counts one batch: it checks every id, then remembers the ids,
-- writes the buckets, appends the receipt and acknowledges the entries. Every
-- check comes before the first write.
--
-- ARGV[1..3]    the version and reader that the batch was read at; the new version
-- ARGV[4..6]    the new state, seq and cursor
-- ARGV[7..8]    the receipt's head and body
-- ARGV[9..11]   the ids: shard names, a count for each shard, and entries
-- ARGV[12]      the number of stream entries
-- ARGV[13..]    edits, then a list of the stream ids to acknowledge; if it is
--               empty, all up to the cursor are, by moving the group there
--
-- Replies  {"ok"}
--          {"repeats"}   an id is counted already; no write
--          {"conflict"}  the series has moved on; no write
local NAME, FINGERPRINT, ENTRY, TAG_CORRECTED = 3, 10, 11, 254

local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version', 'reader')
if s[5] == ARGV[3] then return {'ok'} end -- sent again after a lost reply
if s[5] ~= ARGV[1] or s[6] ~= ARGV[2] or not intact(s[1], s[2], s[3], s[4]) then return {'conflict'} end
local acks = check_edits(13)
if not pending_count() then return {'conflict'} end

-- Making a Lua string is the main cost here, so the loop makes as few as it can.
local sub, find, byte = string.sub, string.find, string.byte
local names, counts, entries = ARGV[9], ARGV[10], ARGV[11]
local writes, at = {}, 1

for first = 1, #counts, CHUNK / 2 do
  local size = math.min(CHUNK / 2, #counts - first + 1)
  local sizes = {byte(counts, first, first + size - 1)}
  -- Tables that start at their full length never have to grow.
  local fields, write = {unpack(sizes)}, {unpack(sizes, 1, 2 * size)}
  local name = (first - 1) * NAME
  for i = 1, size do
    fields[i] = sub(names, name + 1, name + NAME)
    name = name + NAME
  end
  local shards = call('HMGET', IDS, unpack(fields))
  for i = 1, size do
    local shard, from, fingerprint = shards[i] or '', at, nil
    for _ = 1, sizes[i] do
      fingerprint, at = sub(entries, at, at + FINGERPRINT - 1), at + ENTRY
      if find(shard, fingerprint, 1, true) and byte(entries, at - 1) ~= TAG_CORRECTED then return {'repeats'} end
    end
    write[2 * i - 1] = fields[i]
    write[2 * i] = at - from == ENTRY and shard .. fingerprint .. sub(entries, at - 1, at - 1) or shard .. sub(entries, from, at - 1)
  end
  writes[#writes + 1] = {write, 2 * size}
end

if ARGV[acks] == '0' then
  begin_writing()
  place_group(ARGV[6])
else
  call_list(acks, 'XACK', STREAM, GROUP) -- needs no memory, so it may be the first write
end
for _, write in ipairs(writes) do call('HSET', IDS, unpack(write[1], 1, write[2])) end
write_edits(13)
if call('RPUSH', HEADS, ARGV[7]) == 1 then call('HSET', STATE, 'unsavedSince', call('TIME')[1]) end
call('RPUSH', BODIES, ARGV[8])
call('HINCRBY', STATE, 'kept', ARGV[12])
call('HSET', STATE, 'version', ARGV[3], 'state', ARGV[4], 'seq', ARGV[5], 'cursor', ARGV[6], 'hashes', hashes_present())
return {'ok'}
