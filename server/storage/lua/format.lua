-- Raises the stored format to ARGV[1], so that earlier releases refuse to start, and returns the result.
local format = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, tonumber(ARGV[1]))
redis.call('SET', KEYS[1], format)
return format
