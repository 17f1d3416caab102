-- edit.lua makes a change that counts nothing: it lets sealed ids or saved
-- buckets go.
--
-- ARGV[1..2]  the version that the change was computed from; the new version
-- ARGV[3..4]  the new state, and where its log starts
-- ARGV[5..]   edits
--
-- Replies  {"ok"}
--          {"conflict"}  the series has moved on; no write
local s = call('HMGET', STATE, 'state', 'hashes', 'seq', 'saved', 'version')
if s[5] == ARGV[2] then return {'ok'} end -- sent again after a lost reply
if s[5] ~= ARGV[1] or not intact(s[1], s[2], s[3], s[4]) then return {'conflict'} end
check_edits(5)

begin_writing()
write_edits(5)
call('HSET', STATE, 'version', ARGV[2], 'state', ARGV[3], 'logStart', ARGV[4], 'hashes', hashes_present())
return {'ok'}
