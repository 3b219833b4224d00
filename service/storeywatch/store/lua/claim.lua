#!lua flags=allow-oom
-- Takes a queue's first due ticket. It comes due again if the claim is not renewed.
-- KEYS: queue, claims
-- ARGV: now, end of the claim, token
local ticket = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 1)[1]
if not ticket then return false end
redis.call('ZADD', KEYS[1], ARGV[2], ticket)
redis.call('HSET', KEYS[2], ticket, ARGV[3])
return ticket
