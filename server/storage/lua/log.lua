-- Part of the exchange: its request, and how it appends to the model's log.
local request = cmsgpack.unpack(ARGV[1])
local terms = read_terms(request[1])
if hash_at(terms.version) ~= terms.hash then return false end
local now = now_ms()

-- Redis serves nobody else during a script, so one moves only so many bytes before it leaves the rest.
local AT_ONCE_BYTES, LARGE_ENTRY_BYTES = 2 ^ 22, 2 ^ 14
local moved_bytes = 0

local function has_moved_enough()
  return moved_bytes > AT_ONCE_BYTES
end

local function append(entry)
  call('RPUSH', LOG, chained(entry, now))
  set('head', meta.head + 1)
  if #entry > LARGE_ENTRY_BYTES then set('large_at', meta.head) end
  return meta.head
end

-- Up to `count` entries after the worker's version.
local function entries_lacked(count)
  local first, entries, bytes = terms.version - meta.head, {}, 0
  if count == 0 then return entries end
  if terms.version >= (meta.large_at or 0) then return call('LRANGE', LOG, whole(first), whole(first + count - 1)) end
  while #entries < count and bytes < AT_ONCE_BYTES do
    entries[#entries + 1] = call('LINDEX', LOG, whole(first + #entries))
    bytes = bytes + #entries[#entries]
  end
  return entries
end

if meta.unlearned_until and meta.unlearned_until < now then
  call('UNLINK', TAUGHT)
  call('HDEL', META, 'unlearned_until')
  meta.unlearned_until = nil
end

-- After a restore of the learning alone, the model lacks what its open decisions had taught, and so cannot take
-- that back. Until they have all closed, the first lesson on any decision teaches its whole report.
local function teach(decided_at, record, before, after)
  if meta.unlearned_until and call('SADD', TAUGHT, string.sub(redis.sha1hex(record), 1, 16)) == 1 then before = NIL end
  local graced_to = terms.learns_silence and meta.graced_to or now - math.max(meta.grace_ms, terms.first_grace_ms)
  return append(Lesson {
    decision = record,
    before = before,
    after = after,
    decided_ms = cmsgpack.pack(decided_at),
    graced_ms = cmsgpack.pack(graced_to),
  })
end

-- A stored decision's time, its deadline, and its record.
local function unstamp(stored)
  local decided_at, deadline, start = struct.unpack(STAMP, stored)
  moved_bytes = moved_bytes + #stored
  return decided_at, deadline, string.sub(stored, start)
end
