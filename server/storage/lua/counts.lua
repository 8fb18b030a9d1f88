-- Decisions recorded, decisions that wait for feedback, whether any is due to be closed, and the log's revision.
local due = call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2]
local is_due = due and tonumber(due) <= now_ms()
return { meta.decisions or 0, pending(), is_due and 1 or 0, (meta.chain or '') .. ' ' .. (meta.rewrites or 0) }
