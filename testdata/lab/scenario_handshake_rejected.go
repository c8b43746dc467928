package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func init() {
	register(
		Scenario{Name: "handshake-rejected/twemproxy-hello", About: "twemproxy hangs up on go-redis's HELLO", Run: func(l *Lab) {
			client := l.Client.GoRedis(redis.Options{Addr: recordedTwemproxy(l)})
			defer client.Close()
			for range 2 {
				if errors.Is(client.Get(l.Ctx, "user:42").Err(), redis.Nil) {
					l.Failf("the GET was served")
				}
			}
		}},
		Scenario{Name: "handshake-rejected/twemproxy-info", About: "twemproxy hangs up on ioredis's ready check", Run: func(l *Lab) {
			l.Expect(l.Client.Run(l.Node("ready.js", "redis://"+recordedTwemproxy(l))...), "failed")
		}},
		Scenario{Name: "handshake-rejected/ok-twemproxy-no-ready-check", About: "the same with enableReadyCheck: false", Run: func(l *Lab) {
			l.Expect(l.Client.Run(l.Node("ready.js", "redis://"+recordedTwemproxy(l), "skip-check")...), "served")
		}},
		Scenario{Name: "handshake-rejected/ready-check-noauth", About: "ioredis has no password, and reconnects each time that INFO is refused", Run: func(l *Lab) {
			server := l.Server.Redis("--requirepass", labPassword)
			l.Client.Record()
			l.Expect(l.Client.Run(l.Node("ready.js", "redis://"+server.Addr, "identify")...), "NOAUTH")
		}},
		Scenario{Name: "handshake-rejected/hello-unknown", About: "redis-py insists on RESP3 with a server that has no HELLO",
			Run: failsToConnect("redis://%s?protocol=3", "unknown command", "--rename-command", "HELLO", "")},
		Scenario{Name: "handshake-rejected/wrong-password", About: "every connection ends at AUTH",
			Run: failsToConnect("redis://:lab-stale-9Kd4@%s", "invalid username-password", "--requirepass", labPassword)},
		Scenario{Name: "handshake-rejected/password-not-wanted", About: "a password is sent to a server that has none",
			Run: failsToConnect("redis://:"+labPassword+"@%s", "without any password")},
		Scenario{Name: "handshake-rejected/select-out-of-range", About: "the URL names a database that does not exist",
			Run: failsToConnect("redis://%s/20", "out of range")},
		Scenario{Name: "handshake-rejected/hello-auth-then-noauth", About: "HELLO carries the password and is unknown; no AUTH follows", Run: func(l *Lab) {
			server := l.Server.Redis("--requirepass", labPassword, "--rename-command", "HELLO", "")
			l.Client.Record()
			c := l.Client.Dial(server.Addr)
			defer c.Close()
			l.Expect(c.Do("HELLO", "3", "AUTH", "default", labPassword), "unknown command")
			for i := range 12 {
				l.Expect(c.Do("GET", fmt.Sprint("user:", i)), "NOAUTH")
				l.Sleep(200 * time.Millisecond)
			}
		}},
		Scenario{Name: "handshake-rejected/ok-fallback", About: "go-redis is refused HELLO and SETINFO on each connection and carries on", Run: func(l *Lab) {
			server := l.Server.Redis("--requirepass", labPassword, "--rename-command", "HELLO", "")
			l.Client.Record()
			for range 5 {
				client := l.Client.GoRedis(redis.Options{Addr: server.Addr, Password: labPassword})
				l.Check(client.Set(l.Ctx, "user:42", "Ada", 0).Err())
				l.Check(client.Close())
			}
		}},
		Scenario{Name: "handshake-rejected/ok-health-checks", About: "each connection is refused SETINFO, sends PING and closes", Run: func(l *Lab) {
			server := l.Server.Redis()
			l.Client.Record()
			for range 4 {
				l.Expect(repeatWithPython(l.Client, "redis://"+server.Addr, 1, "PING"), "True")
			}
		}},
	)
}

// failsToConnect points redis-py at a server, by a URL with %s for its address, and expects a complaint.
func failsToConnect(url, complaint string, serverOptions ...string) func(*Lab) {
	return func(l *Lab) {
		server := l.Server.Redis(serverOptions...)
		l.Client.Record()
		l.Expect(repeatWithPython(l.Client, fmt.Sprintf(url, server.Addr), 5, "GET user:#"), complaint)
	}
}

// recordedTwemproxy starts twemproxy before a Redis, starts recording and returns the proxy's address.
func recordedTwemproxy(l *Lab) string {
	l.Server.Redis()
	addr := twemproxy(l)
	l.Client.Record()
	return addr
}

// twemproxy starts the proxy before the server's Redis, and returns its address.
func twemproxy(l *Lab) string {
	addr := l.Server.IP + ":22121"
	config := "pool:\n  listen: " + addr + "\n  redis: true\n  servers:\n    - 127.0.0.1:6379:1\n"
	l.Check(os.WriteFile(l.Dir+"/twemproxy.yml", []byte(config), 0o644))
	l.Server.Start("nutcracker", "-c", "twemproxy.yml")
	l.Until(func() bool { return strings.Contains(l.Server.Run("ss", "-ltn"), addr) })
	return addr
}
