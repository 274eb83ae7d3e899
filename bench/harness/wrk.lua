-- Sends the requests in a file, in order and round again, and checks every answer. See wrk.ts.
local requests, position, threads = {}, 0, {}
local status, cache_status, body_start, shortest
wrong, example = 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for line in io.lines(args[1]) do
    local path, etag = line:match("^(%S+) ?(.*)$")
    wrk.headers["If-None-Match"] = etag ~= "" and etag or nil
    table.insert(requests, wrk.format("GET", path))
  end
  position = tonumber(args[2])
  status, cache_status, shortest = tonumber(args[3]), args[4], tonumber(args[6] or 0)
  if not status then
    response = nil -- wrk then skips headers and bodies
    return
  end
  body_start = args[5]:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function response(got, headers, body)
  local source = headers["Cache-Status"] or headers["cache-status"] or ""
  if got ~= status or #body < shortest or body:sub(1, #body_start) ~= body_start
    or not source:find(cache_status, 1, true) or source:find("stale", 1, true) then
    wrong = wrong + 1
    example = string.format("status %d, %d bytes, Cache-Status: %s", got, #body, source)
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests":%d,"seconds":%f,"p99":%f,"cpuSeconds":%f,"lost":%d,"refused":%d,"wrong":%d,"example":%q}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, os.clock(),
    errors.connect + errors.read + errors.write + errors.timeout, errors.status,
    threads[1]:get("wrong"), threads[1]:get("example")))
end
