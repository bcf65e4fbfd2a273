-- Given to wrk. Prints the figures of a run on its last line; times are in microseconds.
function done(summary, latency)
  local errors = summary.errors
  print(errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99))
end
