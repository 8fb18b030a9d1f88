-- One page of a search for the records that hold a user's mark, which it may also erase.
-- Returns the cursor of the next page, which is 0 after the last, and the records.
local place, mark, cursor, erases = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == '1'
if not meta.format then return false end
local found = {}

if place == 'history' then
  local from, room = math.max(tonumber(cursor), meta.history_first), 2 ^ 21
  repeat
    local some = call('LRANGE', HISTORY, whole(from - meta.history_first), whole(from - meta.history_first + 31))
    for _, entry in ipairs(some) do
      if string.find(entry, mark, 1, true) then
        found[#found + 1] = entry
        if erases then
          call('LSET', HISTORY, whole(from - meta.history_first), NIL)
          set('history_bytes', meta.history_bytes - #entry + #NIL)
        end
      end
      from, room = from + 1, room - #entry - 512
    end
    cursor = #some > 0 and whole(from) or '0'
  until #some == 0 or room < 0
else
  local page = call('HSCAN', place == 'decisions' and DECISIONS or CLICKED, cursor, 'COUNT', 256)
  cursor = page[1]
  for i = 1, #page[2], 2 do
    local id = page[2][i]
    if string.find(page[2][i + 1], mark, 1, true) then
      found[#found + 1] = id
      if erases and place == 'decisions' then
        if call('HGET', REPORTS, id) == SILENCE then set('silenced', meta.silenced - 1) end
        for _, key in ipairs({ DECISIONS, REPORTS, OFFERS }) do call('HDEL', key, id) end
        call('ZREM', DUE, id)
        call('SREM', HELD, id)
      elseif erases then
        call('HDEL', CLICKED, id)
        call('ZREM', CLICKED_AT, id)
      end
    end
  end
end
save()
return { cursor, found }
