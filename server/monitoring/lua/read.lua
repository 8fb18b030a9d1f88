-- What was published of a model, its counts, and the fields of its history that are asked for.
if not meta.format then return false end
return { meta.chain, meta.decisions, pending(), unpack(call('HMGET', MONITOR, 'summary', 'progress', unpack(ARGV))) }
