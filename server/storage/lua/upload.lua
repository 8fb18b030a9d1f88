-- Adds a part to an upload, which expires unless it is committed.
redis.call('HSET', KEYS[1], 'tag', ARGV[1], ARGV[2], ARGV[3])
return redis.call('EXPIRE', KEYS[1], 600)
