#!lua
-- Stores the blocks of a batch of frames and announces them, unless they may repeat stored samples.
-- KEYS: counters, then for each frame its meta, marks, samples, samples:data and stream
-- ARGV: the batch (JSON), then each block's bytes
-- Times travel as text, since Lua would round them when it writes a number.
local batch = cjson.decode(ARGV[1])
local frames, samples, woken = 0, 0, {}

local function append(request, key, data)
  local meta = redis.call('HMGET', KEYS[key + 1], 'revision', 'late')
  if meta[1] ~= request.revision then return {'reconfigured'} end
  frames = frames + request.frames
  if #request.names == 0 then return {'stored'} end
  local late = meta[2] or '0'

  -- No sample of a channel is later than its mark. Past every mark, nothing can be a repeat.
  -- Otherwise the caller must have compared the frame with the store, and passes what it saw.
  local marks = redis.call('HMGET', KEYS[key + 2], unpack(request.names))
  local first, last = tonumber(request.first), tonumber(request.last)
  local seen, behind, stale, raised = request.seen, false, false, {}
  local text, mark = false, -math.huge
  for i, name in ipairs(request.names) do
    if marks[i] ~= text then text, mark = marks[i], tonumber(marks[i]) or -math.huge end
    if first <= mark + batch.tolerance then
      behind = true
      local known = seen and seen.marks[name]
      local covered = known and last + batch.tolerance <= tonumber(known)
      if not (covered or known == marks[i]) then stale = true end
    end
    if last > mark then
      raised[#raised + 1] = name
      raised[#raised + 1] = request.last
    end
  end
  if behind and (stale or seen.late ~= late) then return {'compare', late, marks} end

  if behind then redis.call('HINCRBY', KEYS[key + 1], 'late', 1) end
  if #raised > 0 then redis.call('HSET', KEYS[key + 2], unpack(raised)) end
  local number = redis.call('HINCRBY', KEYS[key + 1], 'blocks', #request.blocks) - #request.blocks
  for i, span in ipairs(request.blocks) do
    local block = string.format('%d %s', number + i, span[1])
    redis.call('ZADD', KEYS[key + 3], span[2], block)
    redis.call('HSET', KEYS[key + 4], block, ARGV[data + i])
    redis.call('XADD', KEYS[key + 5], '*', 'structure', request.structure, 'block', block,
      'size', span[3])
  end
  samples = samples + request.count
  woken[#woken + 1] = request.wake
  return {'stored'}
end

local replies, data = {}, 1
for i, request in ipairs(batch.requests) do
  -- One structure's damaged key must not fail the others.
  local done, reply = pcall(append, request, 5 * i - 4, data)
  replies[i] = (done or type(reply) == 'table') and reply or {err = reply}
  data = data + #request.blocks
end
-- A write even for a batch of repeats, so that the caller waits for replicas to hold the originals.
redis.call('HINCRBYFLOAT', KEYS[1], 'frames', frames)
if #woken > 0 then
  redis.call('HINCRBYFLOAT', KEYS[1], 'samples', samples)
  redis.call('PUBLISH', batch.channel, table.concat(woken, ' '))
end
return replies
