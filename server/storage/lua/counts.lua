-- Decisions recorded, decisions that wait for feedback, whether anything is due to be closed or forgotten, the
-- log's revision, and the users.
local now, expires_at = now_ms(), meta.expires_at or 0
local due = tonumber(call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2])
local is_due = due and due <= now or expires_at > 0 and expires_at <= now or (meta.erased_at or 0) > (meta.base or 0)
local revision = (meta.chain or '') .. ' ' .. (meta.rewrites or 0)
return { meta.decisions or 0, pending(), is_due and 1 or 0, revision, call('ZCARD', USERS) }
