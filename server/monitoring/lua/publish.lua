-- Adds a worker's counts to a model's history. With a summary, it stores that unless a later one is there, and
-- adds how far the model's totals have grown.
if not meta.format then return false end
local time, added = tonumber(ARGV[1]), cmsgpack.unpack(ARGV[2])
if ARGV[3] ~= '' then call('HSET', MONITOR, 'decision_code', ARGV[3]) end
if ARGV[4] ~= '' then call('HSET', MONITOR, 'feedback_code', ARGV[4]) end

local version, lessons = tonumber(ARGV[5]), tonumber(ARGV[7])
if version and hash_at(version) == ARGV[6] then
  local stored = call('HGET', MONITOR, 'progress')
  local last, totals = stored and cmsgpack.unpack(stored) or { version = -1, decided_s = 0 }, cmsgpack.unpack(ARGV[9])
  if version >= last.version and lessons >= (last.lessons or 0) then
    call('HSET', MONITOR, 'summary', ARGV[8])
    last.version, last.lessons = version, lessons
  else
    totals = { unpack(last.totals) }
  end
  totals[DECISIONS_AT] = meta.decisions
  -- What a restored model brings along did not happen just now.
  local before = last.totals or hash_at(0) and {} or totals
  for at, total in ipairs(totals) do added[at] = added[at] + total - (before[at] or 0) end
  if added[DECISIONS_AT] > 0 then last.decided_s = time end
  last.totals = totals
  call('HSET', MONITOR, 'progress', cmsgpack.pack(last))
end

local is_news = false
for _, value in ipairs(added) do is_news = is_news or value ~= 0 end
-- Each step has a ring of slots, so the history never grows past them.
for _, step_s in ipairs(is_news and STEPS_S or {}) do
  local slot = math.floor(time / step_s)
  local field = step_s .. ':' .. whole(slot % SLOTS)
  local row = call('HGET', MONITOR, field)
  row = row and cmsgpack.unpack(row)
  local sums = row and row[1] == slot and row[2] or {}
  for at, value in ipairs(added) do sums[at] = (sums[at] or 0) + value end
  call('HSET', MONITOR, field, cmsgpack.pack({ slot, sums }))
end
return 1
