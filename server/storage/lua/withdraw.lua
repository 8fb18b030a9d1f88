-- Replaces a log entry that could not be applied by one that does nothing, unless something rests on it.
-- The chain's hashes change from there on, so any worker that did apply it loads the model anew.
local version, hash, edited = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])
if hash_at(version) ~= hash or meta.snapshot_at >= version or meta.changed_at > version then return 0 end

local first = version - meta.head - 1
set('hash', hash_at(version - 1))
for i, stored in ipairs(call('LRANGE', LOG, whole(first), -1)) do
  local _, time, start = struct.unpack(ENTRY_HEAD, stored)
  call('LSET', LOG, whole(first + i - 1), chained(i == 1 and HELD_ENTRY or string.sub(stored, start), time))
end

if meta.edited_at == version then
  set('edited_at', edited)
  while meta.catalogues_bytes > 0 and struct.unpack(CATALOGUE_HEAD, call('LINDEX', CATALOGUES, -1)) >= version do
    set('catalogues_bytes', meta.catalogues_bytes - #call('RPOP', CATALOGUES))
  end
  set('kept_to', -1)
  if (meta.keeping or -1) >= version then
    set('keeping', -1)
    set('keeping_parts', 0)
  end
end
set('rewrites', (meta.rewrites or 0) + 1)
save()
return 1
