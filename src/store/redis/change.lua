-- Changes one record if its condition holds. Returns 1 if it did, 0 if the condition failed, and 2 if there is no room.
--
-- KEYS: the kind's ids by expiry, their sizes with a total, and the set of all kinds. A record is at KEYS[1]:ID.
-- ARGV: the kind, the id, the condition (always, absent, or a revision), the change (put, reseal or delete), the
-- record; and for put its time to live in milliseconds, the most records, the most bytes, and 1 to evict.
local expiries, sizes, kinds = KEYS[1], KEYS[2], KEYS[3]
local kind, id, condition, change, sealed = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local key = expiries .. ':' .. id

local function number(field)
  return tonumber(redis.call('HGET', sizes, field)) or 0
end

local function drop(member)
  redis.call('DEL', expiries .. ':' .. member)
  redis.call('ZREM', expiries, member)
  if number(member) > 0 then
    redis.call('HINCRBY', sizes, 'total', -number(member))
    redis.call('HDEL', sizes, member)
  end
end

-- A write that is sent again after a lost answer finds its own revision.
local found = redis.call('GETRANGE', key, 0, 15)
local is_repeat = change == 'put' and found == string.sub(sealed, 1, 16)
if not (condition == 'always' or condition == found or (condition == 'absent' and found == '') or is_repeat) then
  return 0
end
if change == 'delete' then
  drop(id)
  return 1
elseif change == 'reseal' then
  redis.call('SET', key, sealed, 'KEEPTTL')
  return 1
end

local ttl, max_count, max_bytes, evicts = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8]), ARGV[9] == '1'
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for _, expired in ipairs(redis.call('ZRANGEBYSCORE', expiries, 0, now, 'LIMIT', 0, 1000)) do
  drop(expired)
end

local function has_room()
  local others = redis.call('ZCARD', expiries) - math.min(1, number(id))
  return others < max_count and number('total') - number(id) + #sealed <= max_bytes
end

while not has_room() do
  local first = redis.call('ZRANGE', expiries, 0, 0)[1]
  if not (evicts and first and #sealed <= max_bytes) then
    return 2
  end
  drop(first)
end

redis.call('SET', key, sealed, 'PX', ttl)
redis.call('ZADD', expiries, now + ttl, id)
redis.call('HINCRBY', sizes, 'total', #sealed - number(id))
redis.call('HSET', sizes, id, #sealed)
redis.call('SADD', kinds, kind)
for _, index in ipairs(KEYS) do
  if redis.call('PTTL', index) < ttl then
    redis.call('PEXPIRE', index, ttl)
  end
end
return 1
