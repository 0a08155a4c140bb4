-- The steps of the Redis transport that must be atomic. ARGV: the step, the key prefix, a job's id, then its arguments.
-- Times are Redis's own, in milliseconds, so the services' clocks need not agree. Every step may be repeated.

local step, prefix, id = ARGV[1], ARGV[2], ARGV[3]
local job = prefix .. 'job:' .. id
local running = prefix .. 'running'
local MEDIA = {':upload', ':tracker-input', ':audio-input', ':mouths', ':lips', ':sound'}
local ENDED, BACKLOG, GAP = -1, -2, -3
local DAY = 86400000
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function keep_at_least(key, milliseconds)
  if redis.call('PTTL', key) < milliseconds then redis.call('PEXPIRE', key, milliseconds) end
end

local function deadline_if_running()
  local fields = redis.call('HMGET', job, 'deadline', 'ended')
  if fields[1] and not fields[2] and tonumber(fields[1]) > now then return fields[1] end
end

local function set_deadline(timeout)
  local deadline = now + timeout
  local fields = redis.call('HMGET', job, 'member', 'keep')
  redis.call('HSET', job, 'deadline', deadline)
  redis.call('PEXPIREAT', job, deadline + fields[2])
  redis.call('PEXPIREAT', job .. ':results', deadline)
  for _, part in ipairs(MEDIA) do redis.call('PEXPIREAT', job .. part, deadline) end
  redis.call('ZADD', running, deadline, fields[1])
  keep_at_least(running, timeout + DAY)
end

local function open_queue(queue, timeout)
  if redis.call('EXISTS', queue) == 0 then redis.call('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM') end
  keep_at_least(queue, timeout + DAY)
end

-- A job's features can be many times the size of its upload, so half of Redis is kept for the jobs already in.
local function is_half_full()
  local memory = redis.pcall('INFO', 'memory')
  if type(memory) ~= 'string' then return false end
  local used, most = string.match(memory, 'used_memory:(%d+)'), string.match(memory, '\nmaxmemory:(%d+)')
  return most and tonumber(most) > 0 and 2 * used > tonumber(most)
end

local steps = {}

function steps.admit(spec, kind, size, most_jobs, most_bytes, timeout, keep)
  if redis.call('EXISTS', job) == 1 then return 'admitted' end
  redis.call('ZREMRANGEBYSCORE', running, '-inf', now)
  local jobs, bytes = 1, tonumber(size)
  for _, member in ipairs(redis.call('ZRANGE', running, 0, -1)) do
    local other_kind, other_size = string.match(member, '^(%a+) (%d+)')
    if other_kind == kind then jobs, bytes = jobs + 1, bytes + other_size end
  end
  if jobs > tonumber(most_jobs) then return kind end
  if bytes > tonumber(most_bytes) or is_half_full() then return 'bytes' end
  redis.call('HSET', job, 'spec', spec, 'member', kind .. ' ' .. size .. ' ' .. id, 'keep', keep)
  set_deadline(timeout)
  return 'admitted'
end

function steps.store_chunk(index, content, timeout)
  if not deadline_if_running() then return ENDED end
  redis.call('HSET', job .. ':upload', index, content)
  set_deadline(timeout)
  return 0
end

function steps.enqueue(timeout, ...)
  if not deadline_if_running() then return ENDED end
  set_deadline(timeout)
  if redis.call('HSETNX', job, 'queued', 1) == 1 then
    for _, queue in ipairs({...}) do
      open_queue(queue, timeout)
      redis.call('XADD', queue, '*', 'job', id)
    end
  end
  return 0
end

function steps.extend(timeout)
  if deadline_if_running() then set_deadline(timeout) end
  return 0
end

function steps.append(log, number, payload, backlog_limit)
  local deadline = deadline_if_running()
  if not deadline then return ENDED end
  local key = job .. ':' .. log
  local length, is_trimmed = redis.call('XLEN', key), tonumber(backlog_limit) > 0
  if is_trimmed and length >= tonumber(backlog_limit) then return BACKLOG end
  if not is_trimmed and tonumber(number) > length + 1 then return GAP end
  -- A stream refuses an id that is not above its last, which drops what a worker repeats after taking over.
  local added = redis.pcall('XADD', key, '0-' .. number, 'block', payload)
  if type(added) == 'table' and not string.find(added.err, 'equal or smaller') then return added end
  redis.call('PEXPIREAT', key, deadline)
  return 0
end

function steps.note(name, value)
  if not deadline_if_running() then return ENDED end
  redis.call('HSET', job, name, value)
  return 0
end

function steps.status()
  local fields = redis.call('HMGET', job, 'spec', 'ended', 'seconds_done', 'seconds_total')
  fields[5] = deadline_if_running() and 1 or 0
  return fields
end

-- Deleting comes first in `finish` and `release`: a script that starts with it may run even when Redis is full.
function steps.finish(failure, forget)
  local fields = redis.call('HMGET', job, 'member', 'keep', 'ended', 'deadline')
  if not fields[1] then return 0 end
  -- Past the deadline the results may have expired, so it is too late to succeed.
  if failure == '' and tonumber(fields[4]) <= now then return 0 end
  for _, part in ipairs(MEDIA) do redis.call('UNLINK', job .. part) end
  redis.call('ZREM', running, fields[1])
  if not fields[3] then
    redis.call('HSET', job, 'ended', failure)
    redis.call('XADD', job .. ':ended', '0-1', 'failure', failure)
    for _, part in ipairs({'', ':results', ':ended'}) do redis.call('PEXPIRE', job .. part, fields[2]) end
  end
  if forget == '1' then
    redis.call('UNLINK', job, job .. ':results')
    -- This one stays a moment, to wake whoever is waiting on the job.
    redis.call('PEXPIRE', job .. ':ended', 2000)
  end
  return fields[3] and 0 or 1
end

function steps.release(queue, receipt, counters, ...)
  if redis.call('XDEL', queue, receipt) + redis.call('XACK', queue, 'workers', receipt) == 0 then return 0 end
  local amounts = {...}
  for index = 1, #amounts, 2 do redis.call('HINCRBYFLOAT', counters, amounts[index], amounts[index + 1]) end
  redis.call('PEXPIRE', counters, 7 * DAY)
  return 0
end

function steps.open_queue(queue)
  open_queue(queue, 0)
  return 0
end

-- Here `id` is the worker's. After the lease come pairs of a queue and the receipt of a job held from it.
function steps.heartbeat(workers, available, lease, ...)
  redis.call('ZREMRANGEBYSCORE', workers, '-inf', now)
  if available == '1' then redis.call('ZADD', workers, now + lease, id) else redis.call('ZREM', workers, id) end
  redis.call('PEXPIRE', workers, lease)
  local held = {...}
  for index = 1, #held, 2 do
    redis.pcall('XCLAIM', held[index], 'workers', 'worker', 0, held[index + 1], 'JUSTID')
    keep_at_least(held[index], DAY / 2)
  end
  return 0
end

return steps[step](unpack(ARGV, 4))
