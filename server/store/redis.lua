-- The operations of the shared store, each atomic. Their rules are those of memory.go. Keys, after the prefix:
--
--   game:LOBBY      hash of order, line, passed, name, since, owner, inbox and body; of the first three once the game is gone
--   name:APP\0ID    the lobby that holds the ID
--   inbox:ADDRESS   the lobby whose signals go there
--   games, public, owner:OWNER    sorted sets of lobbies, by the time they expire
--   secret          what the instances sign with
--
-- Every key but the secret expires after one lease. Signals are published on signals:ADDRESS.

local prefix, lease = ARGV[2], tonumber(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- greater compares bytes, where Lua's own operator would follow the server's locale.
local function greater(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) > b:byte(i) end
  end
  return #a > #b
end

local function load(lobby)
  local key = prefix .. 'game:' .. lobby
  local f = redis.call('HMGET', key, 'order', 'name', 'since', 'owner', 'inbox', 'line', 'passed')
  return {lobby = lobby, key = key, order = f[1], name = f[2], since = f[3], owner = f[4], inbox = f[5], line = f[6] or '', passed = f[7]}
end

local function vacate(game)
  if not game.name then return end
  for _, key in ipairs({'name:' .. game.name, 'inbox:' .. game.inbox}) do
    if redis.call('GET', prefix .. key) == game.lobby then redis.call('DEL', prefix .. key) end
  end
  for _, set in ipairs({'games', 'public', 'owner:' .. game.owner}) do
    redis.call('ZREM', prefix .. set, game.lobby)
  end
  redis.call('HDEL', game.key, 'name', 'since', 'owner', 'inbox', 'body')
end

local function count(set)
  return redis.call('ZCOUNT', prefix .. set, '(' .. now, '+inf')
end

local function enter(set, lobby)
  redis.call('ZREMRANGEBYSCORE', prefix .. set, '-inf', now)
  redis.call('ZADD', prefix .. set, now + lease, lobby)
  redis.call('PEXPIRE', prefix .. set, lease)
end

local operations = {}

function operations.put(lobby, order, name, since, owner, inbox, public, body, maxGames, maxOwned, line, unseats)
  local game = load(lobby)
  local holder = redis.call('GET', prefix .. 'name:' .. name)
  local rival = holder and holder ~= lobby and load(holder)
  local descends = line:sub(1, #game.line) == game.line
  local heir = game.order and descends and line ~= game.line
  if game.order and (greater(game.order, order) or game.passed and not descends) then return {'outranked'} end
  if heir and game.name and unseats ~= game.order then return {'held'} end
  if rival and rival.name == name and tonumber(rival.since) <= tonumber(since) then return {'taken'} end
  if not game.name and count('games') >= tonumber(maxGames) then return {'full'} end
  if game.owner ~= owner and count('owner:' .. owner) >= tonumber(maxOwned) then return {'owner full'} end

  if game.name == name and tonumber(game.since) < tonumber(since) then since = game.since end
  if rival and rival.name == name then vacate(rival) end
  vacate(game)
  redis.call('HSET', game.key, 'order', order, 'name', name, 'since', since, 'owner', owner, 'inbox', inbox, 'body', body, 'line', line)
  if heir then redis.call('HSET', game.key, 'passed', 1) end
  redis.call('PEXPIRE', game.key, lease)
  redis.call('SET', prefix .. 'name:' .. name, lobby, 'PX', lease)
  redis.call('SET', prefix .. 'inbox:' .. inbox, lobby, 'PX', lease)
  enter('games', lobby)
  enter('owner:' .. owner, lobby)
  if public == 'true' then enter('public', lobby) end
  return {since}
end

function operations.remove(lobby, line, order)
  local game = load(lobby)
  if not game.order then return {'0'} end
  if greater(game.order, order) or line ~= game.line then return {'outranked'} end
  vacate(game)
  redis.call('HSET', game.key, 'order', order)
  redis.call('PEXPIRE', game.key, lease)
  return {'0'}
end

function operations.abandon(inbox)
  local lobby = redis.call('GET', prefix .. 'inbox:' .. inbox)
  if lobby and redis.call('PUBSUB', 'NUMSUB', prefix .. 'signals:' .. inbox)[2] == 0 then vacate(load(lobby)) end
  return {'0'}
end

function operations.get(...)
  local found = {}
  for _, lobby in ipairs({...}) do
    local fields = redis.call('HMGET', prefix .. 'game:' .. lobby, 'body', 'since', 'order', 'owner', 'line')
    if fields[1] then
      for _, field in ipairs(fields) do found[#found + 1] = field or '' end
    end
  end
  return found
end

function operations.find(name)
  local lobby = redis.call('GET', prefix .. 'name:' .. name)
  return lobby and operations.get(lobby) or {}
end

function operations.public()
  return redis.call('ZRANGEBYSCORE', prefix .. 'public', '(' .. now, '+inf')
end

function operations.count()
  return {tostring(count('games'))}
end

function operations.secret(own)
  local agreed = redis.call('GET', prefix .. 'secret')
  if not agreed then redis.call('SET', prefix .. 'secret', own) end
  return agreed or own
end

return operations[ARGV[1]](unpack(ARGV, 4))
