-- Part of the exchange: its request, and how it appends to the model's log.
local request = cmsgpack.unpack(ARGV[1])
local terms = read_terms(request[1])
if hash_at(terms.version) ~= terms.hash then return false end
local now = now_ms()

local function append(entry)
  set('hash', string.sub(redis.sha1hex(meta.hash .. entry), 1, #meta.hash))
  set('head', meta.head + 1)
  call('RPUSH', LOG, struct.pack(ENTRY_HEAD, meta.hash, now) .. entry)
  return meta.head
end

local function teach(record, before, after)
  return append(Lesson { decision = record, before = before, after = after })
end

-- A stored decision's time, its deadline, and its record.
local function unstamp(stored)
  local decided_at, deadline, start = struct.unpack(STAMP, stored)
  return decided_at, deadline, string.sub(stored, start)
end
