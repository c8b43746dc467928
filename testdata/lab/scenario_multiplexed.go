package main

import (
	"strconv"
	"strings"
)

func init() {
	register(Scenario{Name: "multiplexed/ok-direct", About: "tasks share an ioredis connection to a busy server", Run: func(l *Lab) {
		readItems(l, itemServer(l).Addr)
	}})
	register(Scenario{Name: "multiplexed/ok-twemproxy", About: "the same through twemproxy, which answers in parts", Run: func(l *Lab) {
		itemServer(l)
		readItems(l, twemproxy(l))
	}})
}

// itemServer holds values of differing sizes, so that a reply shows which request it answers.
func itemServer(l *Lab) *Redis {
	server := l.Server.Redis()
	fill := []string{"MSET"}
	for i := range 600 {
		fill = append(fill, "item:"+strconv.Itoa(i), strings.Repeat("x", 1+i%97))
	}
	server.Admin(fill...)
	return server
}

func readItems(l *Lab, addr string) {
	argv := l.Node("tasks.js", "redis://"+addr, "2", "3", "16")
	l.Server.Start("redis-benchmark", "-t", "set", "-P", "100", "-c", "4", "-n", "100000000", "-q")
	l.Client.Record()
	l.Expect(l.Client.Run(argv...), "done")
}
