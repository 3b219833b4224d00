#!lua flags=no-writes
-- A partition's unread entries with their blocks, or false if the reader has lost its lease.
-- KEYS: lease, stream
-- ARGV: fence, prefix of the structures' keys, most entries, most bytes
local lease = redis.call('HMGET', KEYS[1], 'fence', 'position')
if lease[1] ~= ARGV[1] then return false end
local found, room = {}, tonumber(ARGV[4])
local from = '(' .. (lease[2] or '0-0')
for _, entry in ipairs(redis.call('XRANGE', KEYS[2], from, '+', 'COUNT', ARGV[3])) do
  local structure, kind, value = entry[2][2], entry[2][3], entry[2][4]
  if kind == 'block' then
    local data = redis.call('HGET', ARGV[2] .. structure .. ':samples:data', value) or ''
    found[#found + 1] = {entry[1], structure, value, data}
    room = room - #data
  else
    found[#found + 1] = {entry[1], structure, '', value}
  end
  if room <= 0 then break end
end
return found
