package redis

import (
	"context"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// needed has a sample call of each command that rollupd cannot do without, its
// scripts' and its locks' included. K stands for a key.
var needed = []string{
	"info", "ping", "time", "scan 0", "eval s 1 K", "evalsha s 1 K",
	"exists K", "type K", "del K", "unlink K", "pexpire K 1",
	"set K v", "setnx K v", "mget K", "mset K v", "msetnx K v", "getrange K 0 1",
	"hget K f", "hmget K f", "hgetall K", "hvals K", "hlen K", "hset K f v", "hdel K f",
	"llen K", "lindex K 0", "lrange K 0 1", "ltrim K 0 1", "rpush K v",
	"xadd K * f v", "xlen K", "xrange K - +", "xrevrange K + -", "xtrim K minid 0", "xack K g 0", "xpending K g",
	"xreadgroup group g c streams K >", "xgroup|create K g 0", "xgroup|destroy K g",
}

var neededInCluster = []string{"cluster|slots", "cluster|info", "command", "asking"}

// deniedScript returns the calls that the user's ACL forbids. It runs none of them.
const deniedScript = `
local denied = {}
for i = 2, #ARGV do
  local words = {}
  for word in string.gmatch(ARGV[i], '[^ |]+') do words[#words + 1] = word == 'K' and ARGV[1] or word end
  local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
  if known and not allowed then denied[#denied + 1] = '+' .. string.match(ARGV[i], '[^ ]+') end
end
return denied`

const permissionsAdvice = "docs/operations.md has a user with all that rollupd needs"

// Inspect is Conn.Inspect. Until it has once succeeded, it also checks the user's
// permissions, since a missing one would stop only some work, and only later.
func (s *Store) Inspect(ctx context.Context) (info Info, err error) {
	if s.Kind != KindEmbedded && !s.permitted.Load() {
		err = s.checkPermissions(ctx)
	}
	// Where Redis is unfit in another way, or runs no scripts, this tells more.
	if fault.KindOf(err) != fault.Invalid && !hasPrefix(err, "NOPERM ") {
		info, err = s.Conn.Inspect(ctx)
	}
	if hasPrefix(err, "NOPERM ") {
		return Info{}, fault.New(fault.Invalid, "cannot use Redis: %w; %s", err, permissionsAdvice)
	}
	return info, err
}

func (s *Store) checkPermissions(ctx context.Context) error {
	masters, err := s.Masters(ctx)
	if err != nil {
		return err
	}
	args := []any{s.Name(State, "s")}
	for _, call := range needed {
		args = append(args, call)
	}
	for i := 0; i < len(neededInCluster) && s.Kind == KindCluster; i++ {
		args = append(args, neededInCluster[i])
	}
	for _, master := range masters {
		denied, err := master.Eval(ctx, deniedScript, nil, args...).StringSlice()
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			return fault.New(fault.Invalid, "cannot use Redis: its user lacks %s, or the keys ~%s; %s", strings.Join(denied, " "), s.Shared("*"), permissionsAdvice)
		}
	}
	s.permitted.Store(true)
	return nil
}
