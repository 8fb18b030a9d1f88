-- Part of the exchange: what is held about users, and the clicked decisions that still take amounts.
--
-- USES and SHOWN hold each user's events by their mark, and USERS when they were last active. See past.py.
local EXPIRED_AT_ONCE = 64

local function add_event(key, mark, event, room)
  if event == '' then return end
  local stream, at = call('HGET', key, mark) or '', 1
  while at <= #stream and #stream - at + 1 + #event > room do at = at + struct.unpack('<I4', stream, at) end
  call('HSET', key, mark, string.sub(stream, at) .. event)
end

local function forget_user(mark)
  call('HDEL', USES, mark)
  call('HDEL', SHOWN, mark)
  call('ZREM', USERS, mark)
end

local function add_note(array)
  if not array then return end
  local note = read_note(array)
  add_event(USES, note.mark, note.uses, USES_BYTES)
  add_event(SHOWN, note.mark, note.shown, SHOWN_BYTES)
  if call('ZADD', USERS, whole(now), note.mark) == 1 and call('ZCARD', USERS) > MOST_USERS then
    forget_user(call('ZRANGE', USERS, 0, 0)[1])
  end
  if (meta.oldest_user or 0) == 0 then set('oldest_user', now) end
end

local function forget_clicked(id)
  call('HDEL', CLICKED, id)
  call('ZREM', CLICKED_AT, id)
end

local function keep_clicked(id, decided_at, clicked)
  call('HSET', CLICKED, id, clicked)
  call('ZADD', CLICKED_AT, whole(decided_at), id)
  if (meta.oldest_click or 0) == 0 or decided_at < meta.oldest_click then set('oldest_click', decided_at) end
end

-- Forgets a few members that are past their lifetime, and returns when the next one may be.
-- The field `oldest` of META is no later than the earliest time, or 0 if there is none.
local function expire(times, oldest, lifetime_ms, forget)
  if (meta[oldest] or 0) == 0 then return math.huge end
  if meta[oldest] + lifetime_ms <= now then
    local until_ms = whole(now - lifetime_ms)
    for _, member in ipairs(call('ZRANGE', times, '-inf', until_ms, 'BYSCORE', 'LIMIT', 0, EXPIRED_AT_ONCE)) do
      forget(member)
    end
    set(oldest, tonumber(call('ZRANGE', times, 0, 0, 'WITHSCORES')[2]) or 0)
  end
  return meta[oldest] == 0 and math.huge or meta[oldest] + lifetime_ms
end

local function expire_users()
  local due = math.min(
    expire(USERS, 'oldest_user', terms.user_ms, forget_user),
    expire(CLICKED_AT, 'oldest_click', terms.earnings_ms, forget_clicked))
  local stored = due < math.huge and due or 0
  if stored ~= (meta.expires_at or 0) then set('expires_at', stored) end
  return due
end

-- Whether an interaction's key is new. Its first two bytes name a bucket, which holds the rest of its latest keys.
local function is_new_interaction(key)
  local name, rest = string.sub(key, 1, 2), string.sub(key, 3)
  local bucket = call('HGET', INTERACTIONS, name) or ''
  if string.find(bucket, rest, 1, true) then return false end
  call('HSET', INTERACTIONS, name, string.sub(bucket, -BUCKET_KEYS * #rest) .. rest)
  return true
end
