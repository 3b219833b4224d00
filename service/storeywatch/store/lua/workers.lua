#!lua flags=allow-oom
-- The live workers, by the server's clock, so that all hosts agree on them.
-- KEYS: workers
-- ARGV: seconds that a heartbeat lasts, and the caller's name if it is a worker
local now = tonumber(redis.call('TIME')[1])
if ARGV[2] then
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', '(' .. now)
  redis.call('ZADD', KEYS[1], now + tonumber(ARGV[1]), ARGV[2])
end
return redis.call('ZRANGEBYSCORE', KEYS[1], now, '+inf')
