-- One step of bringing a model to this release. Returns its format, its learner, and 1 if no step is left.
if not meta.format then return false end
if meta.format > FORMAT or (meta.learner or 0) > LEARNER then return { meta.format, meta.learner or 0, 1 } end

if meta.format == 1 then
  -- A format-1 worker knows the chain by `version`. Without that field, it can neither read nor write.
  set('head', meta.version)
  call('HDEL', META, 'version', 'resumed_at')
  -- The snapshot stays as it is, and is upgraded as it is loaded. So its tag must name its format.
  local position, parts = string.match(call('HGET', STATE, 'tag') or '', '^(.*) (%d+)$')
  if position then call('HSET', STATE, 'tag', position .. ' 1 ' .. parts) end
  call('UNLINK', GRACES, HELD, BULK, TAUGHT)
  start_timing()
  set('ungraced_from', 0)
  set('ungraced_to', tonumber(call('ZRANGE', DUE, -1, -1, 'WITHSCORES')[2]) or 0)
  set('format', 2)
end

-- Every worker of the new learner starts from the same snapshot, and those of the old one are off the chain.
if meta.learner ~= LEARNER then
  set('learner', LEARNER)
  set('compared_at', 0)
end

-- Decisions that were open under format 1 get their grace, some at a time, in the order of their deadlines.
local is_done = (meta.ungraced_from or 0) >= (meta.ungraced_to or 0)
if not is_done then
  local from = '(' .. whole(meta.ungraced_from)
  local next = call('ZRANGE', DUE, from, '+inf', 'BYSCORE', 'LIMIT', 1000, 1, 'WITHSCORES')[2]
  set('ungraced_from', math.min(tonumber(next) or math.huge, meta.ungraced_to))
  for _, id in ipairs(call('ZRANGE', DUE, from, whole(meta.ungraced_from), 'BYSCORE')) do
    call('RPUSH', GRACES, struct.pack(TIME, (struct.unpack(STAMP, call('HGET', DECISIONS, id)))) .. id)
  end
end
save()
return { meta.format, meta.learner, is_done and 1 or 0 }
