-- A model's counts, what was published of it, and the fields of its history that are asked for.
if not meta.format then return false end
local unlearned = call('HLEN', DECISIONS) - call('HLEN', REPORTS) + call('SCARD', HELD)
local published = call('HMGET', MONITOR, 'summary', 'progress', 'decision_code', 'feedback_code', unpack(ARGV))
return { meta.chain, meta.head or 0, meta.decisions, pending(), unlearned, unpack(published) }
