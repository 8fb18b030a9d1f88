-- Stores a worker's summary of a model unless a later one is there, and adds what is new to the history.
local version, time, slots = tonumber(ARGV[1]), tonumber(ARGV[3]), tonumber(ARGV[7])
if hash_at(version) ~= ARGV[2] then return false end
local totals, added = cmsgpack.unpack(ARGV[5]), cmsgpack.unpack(ARGV[6])

local stored = call('HGET', MONITOR, 'progress')
local last = stored and cmsgpack.unpack(stored) or { version = -1, fed_after = 0, decided_s = 0 }
if version > last.version then
  call('HSET', MONITOR, 'summary', ARGV[4])
else
  version, totals = last.version, { unpack(last.totals) }
end
totals[DECISIONS_AT] = meta.decisions
-- What a restored model brings along did not happen just now.
local before = last.totals or hash_at(0) and {} or totals
for i, total in ipairs(totals) do table.insert(added, i, total - (before[i] or 0)) end

if added[DECISIONS_AT] > 0 then last.decided_s = time end
if added[FEEDBACK_AT] > 0 or before == totals then last.fed_after = totals[DECISIONS_AT] end
if last.fed_after >= (before[DECISIONS_AT] or 0) then last.waiting_s = time end
last.version, last.totals = version, totals
call('HSET', MONITOR, 'progress', cmsgpack.pack(last))

local is_news = false
for _, value in ipairs(added) do is_news = is_news or value ~= 0 end
-- Each step has a ring of slots, so the history never grows past them.
for i = 8, is_news and #ARGV or 0 do
  local slot = math.floor(time / ARGV[i])
  local field = ARGV[i] .. ':' .. whole(slot % slots)
  local row = call('HGET', MONITOR, field)
  row = row and cmsgpack.unpack(row)
  local sums = row and row[1] == slot and row[2] or {}
  for at, value in ipairs(added) do sums[at] = (sums[at] or 0) + value end
  call('HSET', MONITOR, field, cmsgpack.pack({ slot, sums }))
end
return 1
