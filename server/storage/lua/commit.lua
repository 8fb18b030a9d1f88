-- Makes uploaded sections the model's snapshot. 'create' and 'restore' start a new chain.
-- 'repair' and 'unlearn' start only a new log, and keep the open decisions and the decision log.
local NEW_STATE, NEW_CATALOGUE = KEYS[#KEYS - 1], KEYS[#KEYS]
local ABANDONED_MS = 600000
local mode, version, hash = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local function adopt(upload, key)
  call('UNLINK', key)
  call('RENAME', upload, key)
  call('PERSIST', key)
end

local function refuse(result)
  call('UNLINK', NEW_STATE, NEW_CATALOGUE)
  return result or 0
end

local function is_whole(upload)
  return call('HLEN', upload) - 1 == tonumber(string.match(call('HGET', upload, 'tag') or '', '%d+$'))
end

local function start_log()
  for _, name in ipairs({ 'head', 'base', 'barrier', 'changed_at' }) do set(name, version) end
  for _, name in ipairs({ 'hash', 'base_hash' }) do set(name, hash) end
  set('edited_at', tonumber(ARGV[4]))
end

local has_catalogue = is_whole(NEW_CATALOGUE)
-- An upload has a lifetime, so it may have expired or been evicted.
if not is_whole(NEW_STATE) or mode ~= 'snapshot' and not has_catalogue then return refuse(UPLOAD_LOST) end

if mode == 'snapshot' then
  local is_new = call('HGET', STATE, 'tag') ~= call('HGET', NEW_STATE, 'tag')
  if hash_at(version) ~= hash or version < meta.snapshot_at or not is_new then return refuse() end
  if not has_catalogue and tonumber(ARGV[4]) > meta.snapshot_at then return refuse() end
  -- Trim only up to the snapshot before, so that a worker which is a little behind need not reload.
  -- After an erasure, the lessons of that user's decisions must go too.
  local base = (meta.erased_at or 0) > meta.base and version or meta.snapshot_at
  set('base_hash', hash_at(base))
  call('LTRIM', LOG, whole(base - meta.base), -1)
  set('base', base)
  drop_bulk(function(_, at) return at <= base and at > 0 or at < 0 and now_ms() + at > ABANDONED_MS end)
  call('ZREMRANGEBYSCORE', REMOVED, '-inf', whole(base))
  set('barrier', math.max(meta.barrier, math.min(base, meta.removed_at)))
elseif mode == 'repair' or mode == 'unlearn' then
  local made_at = tonumber(ARGV[5])
  if hash_at(made_at) ~= ARGV[6] or meta.changed_at > made_at or meta.head >= version then return refuse() end
  call('UNLINK', LOG, BULK, REMOVED)
  start_log()
  set('rewrites', (meta.rewrites or 0) + 1)
  if mode == 'unlearn' then
    call('UNLINK', TAUGHT)
    call('HDEL', MONITOR, 'progress')
    set('unlearned_until', tonumber(call('ZRANGE', DUE, -1, -1, 'WITHSCORES')[2]) or 0)
  end
else
  if mode == 'create' and meta.format then return refuse() end
  if (meta.format or 0) > FORMAT or (meta.learner or 0) > LEARNER then return refuse() end
  call('UNLINK', unpack(KEYS, 1, #KEYS - 2 - USER_KEYS)) -- a snapshot has no users to put in their place
  set('oldest_user', call('EXISTS', USERS))
  set('expires_at', meta.oldest_user)
  start_log()
  set('chain', hash)
  for _, name in ipairs({ 'removed_at', 'kept_from', 'kept_room', 'history_first', 'history_bytes',
    'catalogues_first', 'catalogues_bytes' }) do set(name, 0) end
  set('kept_to', -1)
  set('decisions', tonumber(ARGV[5]))
  set('format', FORMAT)
  set('learner', LEARNER)
  start_timing()
end
adopt(NEW_STATE, STATE)
if has_catalogue then adopt(NEW_CATALOGUE, CATALOGUE) end
set('snapshot_at', version)
save()
return 1
