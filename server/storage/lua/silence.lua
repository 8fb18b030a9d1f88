-- Part of the exchange: when silence is learned.
--
-- A stop is a click or a loss, and a miss is a cascade that ran to its end. Many applications report only
-- stops. So each decision gets a grace that covers most stops, and if it is silent by then it is learned as a
-- miss. While many decisions are in their grace, a stop is held until its own ends: learned ahead of the misses
-- of its time, it would make whatever is shown most look best.
local TIMED, COVERED, MARGIN = 32, 0.9, 2 -- the grace is MARGIN times what covers that share of the last stops
local CROWD = 64 -- decisions in their grace; a lead of fewer biases nothing
local MISS_MEMORY, RARELY_SILENT_PPM = 100, 100000
local AT_ONCE, PAGE = 256, 16

local function grace_ms()
  local grace = meta.grace_ms > 0 and math.max(meta.grace_ms, terms.least_grace_ms) or terms.first_grace_ms
  return math.min(grace, terms.window_ms)
end

local function time_stop(delay_ms)
  local delays = cmsgpack.unpack(meta.delays)
  table.insert(delays, math.max(delay_ms, 1))
  if #delays > TIMED then table.remove(delays, 1) end
  set('delays', cmsgpack.pack(delays))
  table.sort(delays)
  set('grace_ms', MARGIN * delays[math.ceil(COVERED * #delays)])
end

-- Follows the share of the latest misses that were silent, in parts per million.
local function count_miss(is_silent)
  if meta.misses < MISS_MEMORY then set('misses', meta.misses + 1) end
  local share = math.floor(meta.silent_ppm + ((is_silent and 1e6 or 0) - meta.silent_ppm) / meta.misses)
  if share ~= meta.silent_ppm then set('silent_ppm', share) end
end

-- If not, a silent decision most likely has its report on the way, and waits for its window.
local function is_often_silent()
  return terms.learns_silence and meta.silent_ppm > RARELY_SILENT_PPM
end

local function begin_grace(id)
  if terms.learns_silence then call('RPUSH', GRACES, struct.pack(TIME, now) .. id) end
end

-- Takes a report that changes what is known of a decision: learns it now, or holds it.
local function receive(id, decided_at, record, before, after, is_stop)
  local is_first = before == NIL
  if is_stop then time_stop(now - decided_at) elseif is_first then count_miss(false) end
  if before == SILENCE then set('silenced', meta.silenced - 1) end
  call('HSET', REPORTS, id, after)
  if is_first and is_often_silent() and decided_at > meta.graced_to and call('LLEN', GRACES) > CROWD then
    call('SADD', HELD, id)
  elseif is_first or call('SISMEMBER', HELD, id) == 0 then
    return teach(decided_at, record, before, after)
  end
  return append(HELD_ENTRY) -- so that a failover which loses the report is noticed
end

-- Learns a decision as it stands, unless that has been done. Returns its report.
local function learn_as_it_stands(id, decided_at, record, report, may_be_silent)
  if report then
    if call('SREM', HELD, id) == 1 then teach(decided_at, record, NIL, report) end
  elseif may_be_silent then
    teach(decided_at, record, NIL, NIL)
    call('HSET', REPORTS, id, SILENCE)
    set('silenced', meta.silenced + 1)
    return SILENCE
  end
  return report
end

local function end_grace(id, decided_at, any_held)
  local report = call('HGET', REPORTS, id)
  if report and not (any_held and call('SISMEMBER', HELD, id) == 1) then return end
  local stored = call('HGET', DECISIONS, id)
  if not stored then return end
  local stamped_at, _, record = unstamp(stored)
  if stamped_at ~= decided_at then return end -- a later decision has taken the id
  if not report then count_miss(true) end
  learn_as_it_stands(id, decided_at, record, report, is_often_silent())
end

-- Ends the graces that have run out, and returns when the next one does.
local function end_graces()
  local grace, any_held = grace_ms(), call('EXISTS', HELD) == 1
  for _ = 1, AT_ONCE / PAGE do
    local page, ended, due = call('LRANGE', GRACES, 0, PAGE - 1), 0, nil
    for _, entry in ipairs(page) do
      local decided_at, start = struct.unpack(TIME, entry)
      -- A time in the future means that the clock was set back.
      if decided_at <= now and now < decided_at + grace then due = decided_at + grace end
      if ended > 0 and has_moved_enough() then due = now end
      if due then break end
      set('graced_to', math.min(decided_at, now))
      end_grace(string.sub(entry, start), decided_at, any_held)
      ended = ended + 1
    end
    if ended > 0 then call('LTRIM', GRACES, ended, -1) end
    if ended < PAGE then return due end
  end
  return now
end
