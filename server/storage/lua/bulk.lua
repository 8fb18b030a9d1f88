-- Adds a part to a large edit, which is stored beside the log. See common.lua.
if not meta.format then return false end
return call('HSET', BULK, ARGV[1], whole(-now_ms()), ARGV[1] .. ':' .. ARGV[2], ARGV[3])
