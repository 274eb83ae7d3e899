-- Reads products 1 to N in turn while a sale opens and closes, and judges each answer's price. See timed-sale.ts.
local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long sec; int usec, padding; } moment;
  int gettimeofday(moment *, void *);
  void *calloc(size_t, size_t);
]])
local moment = ffi.new("moment")

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.sec) * 1e3 + moment.usec / 1e3
end

local requests, sent, threads, position = {}, {}, {}, 0
local opens, closes, sale_price, is_gzip
-- A histogram of response times for each second around the opening, in tenths of a millisecond.
local REACH, BUCKETS, histograms = 30, 100000, nil
late, early, failed = 0, 0, 0

function setup(thread)
  table.insert(threads, thread)
  -- Shared by address, since wrk crashes when it copies nested tables out of a thread.
  histograms = ffi.cast("int *", ffi.C.calloc(2 * REACH * BUCKETS, 4))
  thread:set("address", tonumber(ffi.cast("uintptr_t", histograms)))
end

function init(args)
  histograms = ffi.cast("int *", ffi.cast("uintptr_t", address))
  for id = 1, tonumber(args[1]) do requests[id] = wrk.format("GET", "/products/" .. id) end
  opens, closes, sale_price = tonumber(args[2]), tonumber(args[3]), '"price":"' .. args[4] .. '"'
  is_gzip = wrk.headers["Accept-Encoding"] ~= nil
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
  -- A compressed answer shows neither its id nor its price, so it is only counted.
  local to = now()
  local from = is_gzip and to or sent[tonumber(body:match('^{"id":"(%d+)"'))]
  if status ~= 200 then
    failed = failed + 1
    return
  end
  local second = math.floor((from - opens) / 1e3)
  if math.abs(second) < REACH then
    local bucket = (second + REACH) * BUCKETS + math.min(math.ceil((to - from) * 10), BUCKETS - 1)
    histograms[bucket] = histograms[bucket] + 1
  end

  if is_gzip then return end
  -- An answer that was under way at an instant may have either price.
  local is_on_sale = body:find(sale_price, 1, true) ~= nil
  if changes_by(from) ~= changes_by(to) or is_on_sale == (changes_by(from) == 1) then return end
  local instant = from < (opens + closes) / 2 and opens or closes
  if from >= instant then late = late + 1 else early = early + 1 end
end

function done(summary)
  local thread, errors, seconds = threads[1], summary.errors, {}
  for second = -REACH, REACH - 1 do
    local counts, total, quicker, bucket = histograms + (second + REACH) * BUCKETS, 0, 0, -1
    for at = 0, BUCKETS - 1 do total = total + counts[at] end
    while quicker < 0.99 * total do
      bucket = bucket + 1
      quicker = quicker + counts[bucket]
    end
    if total > 0 then
      table.insert(seconds, string.format('{"second":%d,"requests":%d,"p99":%f}', second, total, bucket / 10))
    end
  end
  print(string.format('{"late":%d,"early":%d,"failed":%d,"seconds":[%s]}', thread:get("late"), thread:get("early"),
    thread:get("failed") + errors.connect + errors.read + errors.write + errors.timeout, table.concat(seconds, ",")))
end
