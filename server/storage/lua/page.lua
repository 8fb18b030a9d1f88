-- Entries of the decision log ('history') or of its catalogues, from an absolute index, within a size.
local name, from, count, room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
if not meta.format then return false end
local list, first = name == 'history' and HISTORY or CATALOGUES, meta[name .. '_first']
local start, entries = math.max(from, first), {}
while #entries < count and room > 0 do
  local at = start - first + #entries
  local some = call('LRANGE', list, whole(at), whole(at + math.min(count - #entries, 16) - 1))
  if #some == 0 then break end
  for _, entry in ipairs(some) do
    entries[#entries + 1] = entry
    room = room - #entry
  end
end
return { meta.chain, start, entries }
