-- The steps of the Redis transport that must be atomic. ARGV: the step, the key prefix, a job's id, then its arguments.
-- Times are Redis's own, in milliseconds, so the services' clocks need not agree. Every step may be repeated.

local step, prefix, id = ARGV[1], ARGV[2], ARGV[3]
local job = prefix .. 'job:' .. id
local running = prefix .. 'running'
local FEATURES = {':mouths', ':lips', ':sound'}
local MEDIA = {':upload', ':tracker-input', ':audio-input', unpack(FEATURES)}
local ENDED, BACKLOG, BROKEN = -1, -2, -3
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
  local made = redis.pcall('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM')
  if made.err and not string.find(made.err, 'BUSYGROUP') then error(made) end
  keep_at_least(queue, timeout + DAY)
end

local function queue_of(role, lane)
  return prefix .. 'queue:' .. role .. ':' .. lane
end

local function join_queues(roles, lane)
  for role in string.gmatch(roles, '%a+') do
    local fields = redis.call('HMGET', job, 'deadline', 'generation', 'lost:' .. role)
    open_queue(queue_of(role, lane), fields[1] - now)
    redis.call('XADD', queue_of(role, lane), '*', 'job', id, 'generation', fields[2], 'attempt', (fields[3] or 0) + 1)
  end
end

-- The job goes to the back of every stage's queue, which keeps them all in one order. Its other workers find out when
-- they next read or write. A stream cannot start again, so it goes only to a worker that will say so.
local function start_again(role, lane, suspect_after)
  local lost = redis.call('HINCRBY', job, 'lost:' .. role, 1)
  if lane == 'live' then return join_queues(role, lane) end
  for _, part in ipairs(FEATURES) do redis.call('UNLINK', job .. part) end
  redis.call('HINCRBY', job, 'generation', 1)
  join_queues(redis.call('HGET', job, 'roles'), lost >= tonumber(suspect_after) and 'suspect' or lane)
end

-- Half of Redis is kept for the features and results of the jobs already in.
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

function steps.enqueue(timeout, lane, roles)
  if not deadline_if_running() then return ENDED end
  set_deadline(timeout)
  if redis.call('HSETNX', job, 'generation', 0) == 1 then
    redis.call('HSET', job, 'roles', roles)
    join_queues(roles, lane)
  end
  return 0
end

function steps.extend(timeout)
  if deadline_if_running() then set_deadline(timeout) end
  return 0
end

-- Limits of 0 mean a log that is kept whole, through every generation.
function steps.room(generation, log, most_blocks, most_bytes)
  if not deadline_if_running() then return ENDED end
  if redis.call('HGET', job, 'generation') ~= generation then return BROKEN end
  if most_blocks == '0' then return 0 end
  local key = job .. ':' .. log
  local bytes = redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) or 0
  return (redis.call('XLEN', key) >= tonumber(most_blocks) or bytes >= tonumber(most_bytes)) and BACKLOG or 0
end

function steps.append(generation, log, most_blocks, most_bytes, number, payload)
  local refusal = steps.room(generation, log, most_blocks, most_bytes)
  if refusal ~= 0 then return refusal end
  local key, is_whole = job .. ':' .. log, most_blocks == '0'
  -- Redis has restarted and lost its last moments. In a trimmed log it is the reader that finds the hole.
  if is_whole and tonumber(number) > redis.call('XLEN', key) + 1 then return BROKEN end
  -- A stream refuses an id that is not above its last, which drops the results that a new generation repeats.
  local added = redis.pcall('XADD', key, (is_whole and 0 or generation) .. '-' .. number, 'block', payload)
  if type(added) == 'table' and not string.find(added.err, 'equal or smaller') then return added end
  redis.call('PEXPIREAT', key, redis.call('HGET', job, 'deadline'))
  return 0
end

function steps.note(name, value)
  if not deadline_if_running() then return ENDED end
  redis.call('HSET', job, name, value)
  return 0
end

function steps.status()
  local fields = redis.call('HMGET', job, 'spec', 'ended', 'seconds_done', 'seconds_total', 'generation')
  fields[6] = deadline_if_running() and 1 or 0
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

-- Apart from claiming, because a worker with no room may be waiting for the very job that needs this.
function steps.take_over(role, counters, lease, suspect_after, ...)
  for _, lane in ipairs({...}) do
    local queue = queue_of(role, lane)
    -- A queue that is missing or unreadable gives no entries here. Claiming deals with both.
    for _, pending in ipairs(redis.pcall('XPENDING', queue, 'workers', 'IDLE', lease, '-', '+', 100)) do
      local entry = redis.call('XRANGE', queue, pending[1], pending[1])[1]
      steps.release(queue, pending[1], counters)
      id = entry and entry[2][2] or ''
      job = prefix .. 'job:' .. id
      if deadline_if_running() and redis.call('HGET', job, 'generation') == entry[2][4] then
        redis.call('HINCRBYFLOAT', counters, 'retries', 1)
        keep_at_least(counters, 7 * DAY)
        start_again(role, lane, suspect_after)
      end
    end
  end
  return 0
end

return steps[step](unpack(ARGV, 4))
