#!lua
-- Stores one frame's blocks and announces them, unless they may repeat stored samples.
-- KEYS: meta, marks, samples, samples:data, stream, counters
-- ARGV: request (JSON), then each block's bytes
-- Times travel as text, since Lua would round them when it writes a number.
local request = cjson.decode(ARGV[1])
local meta = redis.call('HMGET', KEYS[1], 'revision', 'late')
if meta[1] ~= request.revision then return {'reconfigured'} end
-- A write even for a frame of repeats, so that the caller waits for replicas to hold the originals.
redis.call('HINCRBYFLOAT', KEYS[6], 'frames', request.frames)
if #request.names == 0 then return {'stored'} end
local late = meta[2] or '0'

-- No sample of a channel is later than its mark. Past every mark, nothing can be a repeat.
-- Otherwise the caller must have compared the frame with the store, and passes what it saw.
local marks = redis.call('HMGET', KEYS[2], unpack(request.names))
local first, last = tonumber(request.first), tonumber(request.last)
local seen, behind, stale, raised = request.seen, false, false, {}
for i, name in ipairs(request.names) do
  local mark = marks[i] and tonumber(marks[i]) or -math.huge
  if first <= mark + request.tolerance then
    behind = true
    local known = seen and seen.marks[name]
    local covered = known and last + request.tolerance <= tonumber(known)
    if not (covered or known == marks[i]) then stale = true end
  end
  if last > mark then
    raised[#raised + 1] = name
    raised[#raised + 1] = request.last
  end
end
if behind and (stale or seen.late ~= late) then return {'compare', late, marks} end

if behind then redis.call('HINCRBY', KEYS[1], 'late', 1) end
if #raised > 0 then redis.call('HSET', KEYS[2], unpack(raised)) end
local number = redis.call('HINCRBY', KEYS[1], 'blocks', #request.blocks) - #request.blocks
for i, span in ipairs(request.blocks) do
  local block = string.format('%d %s', number + i, span[1])
  redis.call('ZADD', KEYS[3], span[2], block)
  redis.call('HSET', KEYS[4], block, ARGV[i + 1])
  redis.call('XADD', KEYS[5], '*', 'structure', request.structure, 'block', block, 'size', span[3])
end
redis.call('HINCRBYFLOAT', KEYS[6], 'samples', request.count)
redis.call('PUBLISH', request.channel, request.partition)
return {'stored'}
