-- wrk's script: one feedback for each decision. Its arguments are a Lua file of inputs, a batch size
-- (0 for single requests), and the mean pause between a connection's requests in milliseconds.
local inputs, batch, pause_ms
local reports, sent, owed, others = {}, 997 * os.time(), 0, 0  -- each run starts at another request
local headers = { ['Content-Type'] = 'application/json' }

function init(args)
  inputs, batch, pause_ms = dofile(args[1]), tonumber(args[2]), tonumber(args[3])
  if pause_ms == 0 then delay = nil end
end

function delay()
  return math.floor(-pause_ms * math.log(1 - math.random()) + 0.5)
end

local function post(path, bodies)
  if batch == 0 then return wrk.format('POST', path, headers, bodies[1]) end
  return wrk.format('POST', path .. '/batch', headers, '{"requests":[' .. table.concat(bodies, ',') .. ']}')
end

function request()
  if owed >= 1 then  -- each decision brings its share of the inputs' other requests
    owed, others = owed - 1, others % #inputs.others + 1
    local method, path, body = unpack(inputs.others[others])
    return wrk.format(method, path, headers, body)
  end
  local bodies, size = {}, math.max(batch, 1)
  local is_feedback = #reports >= size
  for i = 1, size do
    sent = sent + (is_feedback and 0 or 1)
    bodies[i] = is_feedback and table.remove(reports, 1) or inputs.requests[sent % #inputs.requests + 1]
  end
  return post(is_feedback and '/feedback' or '/recommend', bodies)
end

function response(status, _, body)
  assert(status == 200 and not body:find('"code"', 1, true) and not body:find('"recorded":false', 1, true), body)
  for decision, items in body:gmatch('"decision_id":("[^"]*").-"items":(%b[])') do
    local clicked = ''
    owed = owed + #inputs.others / #inputs.requests
    for id in items:gmatch('"id":(%d+)') do
      if clicked == '' and math.random() < inputs.chances[id + 1] then clicked = id end
    end
    reports[#reports + 1] = ('{"model":"%s","decision_id":%s,"clicked":[%s]}'):format(inputs.model, decision, clicked)
  end
end

function done(summary, latency)
  local rate = summary.requests / summary.duration * 1e6
  print(('%f %f %f'):format(rate, latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end
