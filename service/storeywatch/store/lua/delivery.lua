#!lua flags=allow-oom
-- Logs an attempt to deliver a message, in place of the attempt before it.
-- KEYS: the log, and the rows of the messages that are still being tried
-- ARGV: the message, its row, 1 if it will be tried again, the most rows
local before = redis.call('HGET', KEYS[2], ARGV[1])
if before then redis.call('XDEL', KEYS[1], before) end
local row = redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[4], '*', 'line', ARGV[2])
if ARGV[3] == '1' then
  redis.call('HSET', KEYS[2], ARGV[1], row)
else
  redis.call('HDEL', KEYS[2], ARGV[1])
end
return 1
