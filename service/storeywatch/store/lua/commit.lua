#!lua flags=allow-oom
-- Runs commands atomically, if a hash field still has the value that the caller holds.
-- It runs on a full server too, so that workers can drain it.
-- KEYS: the guarding hash, then every key that the commands touch. All share one {tag}.
-- ARGV: field, expected value ('' for none), then for each command its length and its words
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end

local own = {}

-- Drops blocks that end between `after` and `cutoff`, are numbered up to `read`, and that no job needs.
function own.TRIM(index, data, first, urgent, routine, commission, after, cutoff, read)
  for _, jobs in ipairs({first, urgent, routine, commission}) do
    local since = redis.call('ZRANGE', jobs, 0, 0, 'WITHSCORES')[2]
    if since and tonumber(since) < tonumber(cutoff) then cutoff = since end
  end
  local old = redis.call('ZRANGEBYSCORE', index, after, '(' .. cutoff, 'LIMIT', 0, 20000)
  for _, block in ipairs(old) do
    if tonumber(string.match(block, '%d+')) <= tonumber(read) then
      redis.call('ZREM', index, block)
      redis.call('HDEL', data, block)
    end
  end
end

-- Adds a ticket to a queue or moves it forward, unless a worker holds it.
function own.ENQUEUE(queue, claims, ticket, due)
  local held = redis.call('HEXISTS', claims, ticket) == 1
  redis.call('ZADD', queue, held and 'NX' or 'LT', due, ticket)
end

-- As ENQUEUE, but a ticket that a worker holds moves forward when that worker lets it go.
function own.HURRY(queue, claims, ticket, due)
  own.ENQUEUE(queue, claims, ticket, due)
  if redis.call('HEXISTS', claims, ticket) == 1 then
    redis.call('HSETNX', claims, ticket .. ' due', due)
  end
end

-- Sends a ticket to the back of its queue, or drops it if no job is left. Its claim is the guard.
function own.REQUEUE(queue, jobs, ticket, due)
  due = redis.call('HGET', KEYS[1], ticket .. ' due') or due
  redis.call('HDEL', KEYS[1], ticket .. ' due')
  if redis.call('EXISTS', jobs) == 1 then
    redis.call('ZADD', queue, due, ticket)
  else
    redis.call('ZREM', queue, ticket)
  end
end

local at = 3
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if own[ARGV[at + 1]] then
    own[ARGV[at + 1]](unpack(ARGV, at + 2, last))
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end
return 1
