-- beat.lua records a node's heartbeat and lists all of them, on Redis's clock,
-- so that nodes need not agree on the time.
--
-- KEYS[1]  the hash of nodes
-- ARGV[1]  the node's id
-- ARGV[2]  what it has to say
--
-- Replies  {"ok", now in ms, ids and values}; a value is its time, a space and the rest
local time = redis.call('TIME')
local now = string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000))
redis.call('HDEL', KEYS[1], ARGV[1]) -- so that the next write runs on a full Redis
redis.call('HSET', KEYS[1], ARGV[1], now .. ' ' .. ARGV[2])
return {'ok', now, redis.call('HGETALL', KEYS[1])}
