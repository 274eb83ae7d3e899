-- Reads products 1 to N in turn while a sale opens and closes, and judges each answer's price. See timed-sale.ts.
local ffi = require("ffi")
ffi.cdef("typedef struct { long sec; int usec, padding; } moment; int gettimeofday(moment *, void *);")
local moment = ffi.new("moment")

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.sec) * 1e3 + moment.usec / 1e3
end

local requests, sent, threads, position = {}, {}, {}, 0
local opens, closes, sale_price
-- By the second in which they were sent, counted from the opening.
latencies = {}
late, early, failed = 0, 0, 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for id = 1, tonumber(args[1]) do requests[id] = wrk.format("GET", "/products/" .. id) end
  opens, closes, sale_price = tonumber(args[2]), tonumber(args[3]), '"price":"' .. args[4] .. '"'
end

function request()
  position = position % #requests + 1
  sent[position] = now()
  return requests[position]
end

local function changes_by(time)
  return time >= closes and 2 or time >= opens and 1 or 0
end

function response(status, _, body)
  local from, to = sent[tonumber(body:match('^{"id":"(%d+)"'))], now()
  if status ~= 200 then
    failed = failed + 1
    return
  end
  local second = math.floor((from - opens) / 1e3)
  latencies[second] = latencies[second] or {}
  table.insert(latencies[second], to - from)

  -- An answer that was under way at an instant may have either price.
  local is_on_sale = body:find(sale_price, 1, true) ~= nil
  if changes_by(from) ~= changes_by(to) or is_on_sale == (changes_by(from) == 1) then return end
  local instant = from < (opens + closes) / 2 and opens or closes
  if from >= instant then late = late + 1 else early = early + 1 end
end

function done(summary)
  local thread, errors, seconds = threads[1], summary.errors, {}
  for second, times in pairs(thread:get("latencies")) do
    table.sort(times)
    local p99 = times[math.ceil(#times * 0.99)]
    table.insert(seconds, string.format('{"second":%d,"requests":%d,"p99":%f}', second, #times, p99))
  end
  print(string.format('{"late":%d,"early":%d,"failed":%d,"seconds":[%s]}', thread:get("late"), thread:get("early"),
    thread:get("failed") + errors.connect + errors.read + errors.write + errors.timeout, table.concat(seconds, ",")))
end
