-- The start of every script on a model. Redis never rolls a script back, so each checks, then writes.
local call = redis.call

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%d', number)
end

local meta, changed = {}, {}
local is_text = { hash = true, base_hash = true, chain = true, delays = true }
local fields = call('HGETALL', META)
for i = 1, #fields, 2 do
  local name, value = fields[i], fields[i + 1]
  meta[name] = is_text[name] and value or tonumber(value)
end

local function set(name, value)
  meta[name], changed[name] = value, true
end

local function save()
  local update = {}
  for name in pairs(changed) do
    update[#update + 1] = name
    update[#update + 1] = type(meta[name]) == 'number' and whole(meta[name]) or meta[name]
  end
  if #update > 0 then call('HSET', META, unpack(update)) end
end

-- The log holds the entries after version `base`, up to `head`. Each starts with the hash of the chain up
-- to it. A worker of another format or learner is on no version of the chain.
local function hash_at(version)
  if meta.format ~= FORMAT or meta.learner ~= LEARNER then return nil end
  if version < meta.base or version > meta.head then return nil end
  if version == meta.head then return meta.hash end
  if version == meta.base then return meta.base_hash end
  return string.sub(call('LINDEX', LOG, whole(version - meta.head - 1)), 1, #meta.hash)
end

-- Moves the chain's hash on by an entry, and returns the entry as the log stores it.
local function chained(entry, time)
  set('hash', string.sub(redis.sha1hex(meta.hash .. entry), 1, #meta.hash))
  return struct.pack(ENTRY_HEAD, meta.hash, time) .. entry
end

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A stored decision starts with its time and its deadline. An entry of GRACES is that time, then its id.
local STAMP, TIME = '<dd', '<d'

local function start_timing()
  for _, name in ipairs({ 'grace_ms', 'graced_to', 'misses', 'silent_ppm', 'silenced' }) do set(name, 0) end
  set('delays', cmsgpack.pack({}))
  set('compared_at', 0)
end

-- BULK holds large edits, in fields "name:part". The field "name" has the version of the edit's log entry or,
-- until there is one, minus the time of its latest part.
local function drop_bulk(is_unwanted)
  local dropped = {}
  for _, field in ipairs(call('HKEYS', BULK)) do
    local name = string.match(field, '^[^:]*')
    if dropped[name] == nil then dropped[name] = is_unwanted(name, tonumber(call('HGET', BULK, name))) end
    if dropped[name] then call('HDEL', BULK, field) end
  end
end

-- Decisions that are open and have no feedback.
local function pending()
  return call('HLEN', DECISIONS) - call('HLEN', REPORTS) + (meta.silenced or 0)
end
