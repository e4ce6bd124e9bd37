-- Takes one request from each limit in KEYS, or from none. ARGV holds a count and a period in seconds for each.
-- Returns {0, 0}, or the place of the first limit that has nothing left and the milliseconds until it has.
--
-- A limit is stored as how much of it was spent and when, so it keeps its meaning when the rate is changed.
-- A daily quota regains nothing: its key expires a day after the first request.
-- The clock is Redis's own, which all replicas share.
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local spent = {}
local DAY = 86400

for place, key in ipairs(KEYS) do
  local count, period = tonumber(ARGV[2 * place - 1]), tonumber(ARGV[2 * place])
  local stored = redis.call('HMGET', key, 'spent', 'at')
  local regained = period == DAY and 0 or math.max(0, now - (tonumber(stored[2]) or now)) * count / period
  spent[place] = math.max(0, math.min(count, tonumber(stored[1]) or 0) - regained) + 1
  if spent[place] > count and period == DAY then
    return {place, math.max(1, redis.call('PTTL', key))}
  elseif spent[place] > count then
    return {place, math.ceil((spent[place] - count) * period / count * 1000)}
  end
end

for place, key in ipairs(KEYS) do
  redis.call('HSET', key, 'spent', spent[place], 'at', string.format('%.6f', now))
  if tonumber(ARGV[2 * place]) ~= DAY or redis.call('TTL', key) < 0 then
    redis.call('EXPIRE', key, ARGV[2 * place])
  end
end
return {0, 0}
