-- Runs a worker's gathered operations on one model, learns and closes the decisions that are due, and returns
-- the log entries that the worker lacks. Running it twice changes nothing more. See operations.py.
local function drop_oldest(list, name)
  set(name .. '_bytes', meta[name .. '_bytes'] - #call('LPOP', list))
  set(name .. '_first', meta[name .. '_first'] + 1)
end

local function keep(list, name, entry)
  call('RPUSH', list, entry)
  set(name .. '_bytes', meta[name .. '_bytes'] + #entry)
end

-- In a full Redis the decision log stops growing, or closing decisions would free nothing.
local history_room = IS_FULL and math.min(meta.history_bytes, terms.retention_bytes) or terms.retention_bytes

-- Moves a decision whose window has closed to the decision log.
local function settle(id, stored)
  local decided_at, _, record = unstamp(stored)
  local report = learn_as_it_stands(id, decided_at, record, call('HGET', REPORTS, id), terms.learns_silence)
  local offer, is_silent = call('HGET', OFFERS, id), report == SILENCE
  call('HDEL', DECISIONS, id)
  call('ZREM', DUE, id)
  if report then call('HDEL', REPORTS, id) end
  if offer then call('HDEL', OFFERS, id) end
  if is_silent then set('silenced', meta.silenced - 1) end
  keep(HISTORY, 'history', Settled {
    time_ms = cmsgpack.pack(decided_at),
    decision = record,
    report = not is_silent and report or NIL,
    taught_by_silence = cmsgpack.pack(is_silent),
    offer = offer or NIL,
  })
end

-- Drops the oldest of the decision log that is past its room, a part at a time. Returns whether any is left.
local function trim_history()
  for _ = 1, 1024 + 2 * terms.quota do
    if meta.history_bytes <= history_room then return false end
    drop_oldest(HISTORY, 'history')
  end
  return true
end

-- Settles a few decisions whose window has closed, and returns when the next one closes.
local function close_windows()
  local due = tonumber(call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2])
  if not due or due > now then return due end
  for _, id in ipairs(call('ZRANGE', DUE, '-inf', whole(now), 'BYSCORE', 'LIMIT', 0, terms.quota)) do
    settle(id, call('HGET', DECISIONS, id))
    if has_moved_enough() then break end
  end
  return tonumber(call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2])
end

-- The record and the time of a stored decision, if its window is open.
local function if_open(stored)
  if not stored then return nil end
  local decided_at, deadline, record = unstamp(stored)
  if deadline > now then return record, decided_at end
end

local function was_removed(keys, since)
  for at = 1, #keys, 8 do
    if (tonumber(call('ZSCORE', REMOVED, string.sub(keys, at, at + 7))) or 0) > since then return true end
  end
end

local operations = {}

function operations.Read(given)
  local record = if_open(call('HGET', DECISIONS, given.id))
  return record and { record, call('HGET', REPORTS, given.id) or NIL } or {}
end

function operations.Decide(given)
  local id, version, catalogue = given.id, given.version, given.catalogue
  local stored = call('HGET', DECISIONS, id)
  local earlier = if_open(stored)
  if earlier then return earlier end
  if version < meta.barrier or version < meta.removed_at and was_removed(given.keys, version) then return STALE end
  if catalogue and catalogue > meta.kept_to then return NEEDS_CATALOGUE end
  if catalogue and catalogue < meta.kept_from then return STALE end
  if stored then settle(id, stored) end
  call('HSET', DECISIONS, id, struct.pack(STAMP, now, now + terms.window_ms) .. given.record)
  call('ZADD', DUE, whole(now + terms.window_ms), id)
  if given.offer ~= '' then call('HSET', OFFERS, id, given.offer) end
  begin_grace(id)
  add_note(given.note)
  set('decisions', meta.decisions + 1)
  return DONE
end

function operations.Merge(given)
  local record, decided_at = if_open(call('HGET', DECISIONS, given.id))
  if not record then return {} end
  local report = call('HGET', REPORTS, given.id) or NIL
  if record ~= given.record or report ~= given.before then return { record, report } end
  if given.after == report then return meta.head end
  add_note(given.note)
  if given.clicked ~= '' then keep_clicked(given.id, decided_at, given.clicked) end
  return receive(given.id, decided_at, record, report, given.after, given.is_stop)
end

function operations.Append(given)
  add_note(given.note)
  return append(given.entry)
end

function operations.ReadUser(given)
  return { call('HGET', USES, given.mark) or '', call('HGET', SHOWN, given.mark) or '' }
end

function operations.Interact(given)
  if given.key ~= '' and not is_new_interaction(given.key) then return STALE end
  add_note(given.note)
  for _, line in ipairs(given.lines) do keep(HISTORY, 'history', line) end
  return append(given.entry)
end

function operations.EraseUser(given)
  forget_user(given.mark)
  set('erased_at', append(given.entry))
  return meta.head
end

function operations.ReadClicked(given)
  local decided_at = tonumber(call('ZSCORE', CLICKED_AT, given.id))
  return decided_at and decided_at + terms.earnings_ms > now and call('HGET', CLICKED, given.id) or ''
end

function operations.Credit(given)
  if call('HGET', CLICKED, given.id) ~= given.before then return STALE end
  call('HSET', CLICKED, given.id, given.after)
  keep(HISTORY, 'history', given.line)
  return append(given.entry)
end

function operations.Edit(given)
  local entry, removed = given.entry, given.removed
  if meta.changed_at > given.version then
    drop_bulk(function(name, version) return name == given.bulk and version < 0 end)
    return STALE
  end
  local at = append(entry)
  if given.bulk ~= '' then call('HSET', BULK, given.bulk, whole(at)) end
  -- Follow the kept catalogue with its edits, until a fresh copy would be smaller than they are.
  if given.bulk == '' and meta.kept_to >= meta.edited_at and meta.kept_room > #entry then
    keep(CATALOGUES, 'catalogues', struct.pack(CATALOGUE_HEAD, at, EDIT) .. entry)
    set('kept_room', meta.kept_room - #entry)
    set('kept_to', at)
  end
  set('changed_at', at)
  set('edited_at', at)
  if removed == EVERYTHING then
    set('barrier', at) -- no decision that was scored before may be recorded now
  elseif removed ~= '' then
    set('removed_at', at)
    for i = 1, #removed, 8 do call('ZADD', REMOVED, whole(at), string.sub(removed, i, i + 7)) end
  end
  return at
end

function operations.Configure(given)
  if (given.starts_afresh and meta.head or meta.changed_at) > given.version then return STALE end
  local at = append(given.entry)
  set('changed_at', at)
  set('barrier', at)
  return at
end

-- A copy comes in parts, from any workers, and counts once its last part is there. The oldest copies go when
-- there is no room, each with the entries that follow it.
function operations.KeepCatalogue(given)
  local keeping, parts = meta.keeping or -1, meta.keeping_parts or 0
  if given.version <= meta.kept_to or given.version < keeping then return DONE end
  if given.version > keeping and given.part == 0 then
    for _ = 1, parts do set('catalogues_bytes', meta.catalogues_bytes - #call('RPOP', CATALOGUES)) end
    while meta.catalogues_bytes > 0 and (meta.catalogues_bytes > terms.retention_bytes
        or select(2, struct.unpack(CATALOGUE_HEAD, call('LINDEX', CATALOGUES, 0))) ~= COPY) do
      drop_oldest(CATALOGUES, 'catalogues')
    end
    set('keeping', given.version)
  elseif given.version > keeping or given.part ~= parts then
    return DONE
  end
  keep(CATALOGUES, 'catalogues', struct.pack(CATALOGUE_HEAD, given.version, given.part == 0 and COPY or MORE) .. given.data)
  set('keeping_parts', given.is_last and 0 or given.part + 1)
  if given.is_last then
    set('kept_from', given.version)
    set('kept_to', given.version)
    set('kept_room', math.max(given.size, 65536))
  end
  return DONE
end

function operations.Compare(given)
  if given.version > meta.compared_at then
    set('compared_at', given.version)
    set('digest', given.digest)
  end
  return given.version < meta.compared_at or given.digest == meta.digest
end

local results, head_before = {}, meta.head
for i = 2, #request do
  local name = request[i][1]
  results[i - 1] = operations[name](readers[name](request[i]))
end

-- Only a worker with the current settings may learn silences and close windows.
local due = now
if terms.version >= meta.barrier then
  due = math.min(end_graces() or math.huge, close_windows() or math.huge, expire_users())
  if trim_history() then due = now end
end
save()

return Exchanged {
  results = results,
  entries = entries_lacked(math.min(meta.head - terms.version, 256 + meta.head - head_before)),
  version = meta.head,
  hash = meta.hash,
  snapshot_at = meta.snapshot_at,
  due_in_ms = due < math.huge and math.max(due - now, 0) or -1,
  holds_erased = (meta.erased_at or 0) > meta.base and 1 or 0,
}
