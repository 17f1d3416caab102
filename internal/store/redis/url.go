package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/trust"
)

// The URL forms. Writing rediss in place of redis turns on TLS.
const (
	serverForm   = "redis://[USER:PASSWORD@]HOST:PORT[/DB]"
	clusterForm  = "redis+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT"
	sentinelForm = "redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER[/DB]"
)

// urlShape takes out the host list, which net/url cannot read.
var urlShape = regexp.MustCompile(`^(rediss?)(?:\+(cluster|sentinel))?://([^/?#]*@)?([^/?#@]*)([/?][^#@]*)?$`)

// parseURL returns the kind of Redis that raw names, and how to reach it. A
// password with a stray character can spill into any part of a URL, so the
// errors quote none of it.
func parseURL(raw string) (kind string, opts *goredis.UniversalOptions, err error) {
	const escape = "write each of @ / ? # % in a password as %40 %2F %3F %23 %25"
	parts := urlShape.FindStringSubmatch(raw)
	if parts == nil {
		return "", nil, fmt.Errorf("use %s, %s or %s, and %s", serverForm, clusterForm, sentinelForm, escape)
	}
	scheme, kind, userinfo, hosts, rest := parts[1], cmp.Or(parts[2], KindServer), parts[3], parts[4], parts[5]
	u, err := url.Parse("redis://" + userinfo + "host" + rest)
	if err != nil {
		return "", nil, errors.New("it has a character that needs escaping: " + escape)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return "", nil, errors.New("its options have a character that needs escaping: " + escape)
	}
	opts = &goredis.UniversalOptions{Username: u.User.Username(), IsClusterMode: kind == KindCluster}
	opts.Password, _ = u.User.Password()
	if opts.Addrs, err = parseHosts(kind, hosts); err != nil {
		return "", nil, err
	}
	if err := parsePath(kind, u.Path, opts); err != nil {
		return "", nil, err
	}
	return kind, opts, parseOptions(kind, scheme == "rediss", query, opts)
}

func parseHosts(kind, list string) ([]string, error) {
	defaultPort := "6379"
	if kind == KindSentinel {
		defaultPort = "26379"
	}
	var addrs []string
	for host := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return nil, errors.New("each host must be written as HOST:PORT")
		}
		port := cmp.Or(u.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, errors.New("a port must be a number from 1 to 65535")
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), port))
	}
	if kind == KindServer && len(addrs) > 1 {
		return nil, fmt.Errorf("it has several hosts: use %s or %s", clusterForm, sentinelForm)
	}
	return addrs, nil
}

func parsePath(kind, path string, opts *goredis.UniversalOptions) error {
	db := strings.Trim(path, "/")
	if kind == KindSentinel {
		opts.MasterName, db, _ = strings.Cut(db, "/")
		if opts.MasterName == "" {
			return errors.New("it names no master: use " + sentinelForm)
		}
	}
	n, err := strconv.ParseUint(cmp.Or(db, "0"), 10, 16)
	if err != nil {
		return errors.New("the database at the end of its path must be a number")
	}
	if kind == KindCluster && n != 0 {
		return errors.New("a cluster has no numbered databases: use " + clusterForm)
	}
	opts.DB = int(n)
	return nil
}

func parseOptions(kind string, secure bool, query url.Values, opts *goredis.UniversalOptions) (err error) {
	known := []string{"timeout"}
	if secure {
		known = append(known, trust.Options...)
	}
	if kind == KindSentinel {
		known = append(known, "sentinel_username", "sentinel_password")
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return fmt.Errorf("it has an unknown option: this form takes %s (TLS needs rediss, and several hosts need %s or %s)",
				strings.Join(known, ", "), clusterForm, sentinelForm)
		}
		// Later errors quote a file's or a server's name.
		if name != "sentinel_password" && strings.Contains(query.Get(name), "password=") {
			return errors.New("its options must be joined by &")
		}
	}
	opts.SentinelUsername, opts.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	opts.ReadTimeout = defaultTimeout
	if query.Has("timeout") {
		if opts.ReadTimeout, err = time.ParseDuration(query.Get("timeout")); err != nil || opts.ReadTimeout <= 0 {
			return errors.New("its timeout must be a duration above zero, such as 10s")
		}
	}
	if secure {
		opts.TLSConfig, err = trust.Config(query)
	}
	return err
}
