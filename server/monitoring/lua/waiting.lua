-- Which decisions have not had their time: those from the first that is in its grace and has taught nothing.
if not meta.format then return false end
local window_ms, first_grace_ms, least_grace_ms = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local learns_silence, LOOKED_AT = ARGV[4] == '1', 128
local grace_ms = math.min(meta.grace_ms > 0 and math.max(meta.grace_ms, least_grace_ms) or first_grace_ms, window_ms)

local function has_taught(id)
  return call('HEXISTS', REPORTS, id) == 1 and call('SISMEMBER', HELD, id) == 0
end

-- The time from which decisions wait, and about how many do.
local function first_waiting()
  if not learns_silence then
    local from_ms = now_ms() - grace_ms
    return from_ms, call('ZCOUNT', DUE, whole(from_ms + window_ms), '+inf')
  end
  for at, entry in ipairs(call('LRANGE', GRACES, 0, LOOKED_AT - 1)) do
    local decided_at, start = struct.unpack(TIME, entry)
    if at == LOOKED_AT or not has_taught(string.sub(entry, start)) then
      return decided_at, call('LLEN', GRACES) - at + 1
    end
  end
  return 0, 0
end

local from_ms, young = 0, 0
if call('HLEN', DECISIONS) > call('HLEN', REPORTS) or call('EXISTS', HELD) == 1 then from_ms, young = first_waiting() end
-- A restore of the learning alone drops `progress`, and the summary from before it is then void.
local summary = call('HEXISTS', MONITOR, 'progress') == 1 and call('HGET', MONITOR, 'summary')
return { meta.head, meta.decisions, young, from_ms, grace_ms, summary }
