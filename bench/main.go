// Command bench measures the built feedd, and prints each figure beside its peer and its target. It needs Linux.
//
//	go run ./bench [--quick] [--cache DIR] [NAME...]
//
// It fails if a run delivers other rows than it should. A missed target is marked, and is no failure.
// docs/performance.md has the figures.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type benchmark struct {
	name string
	run  func(*bench)
}

var benchmarks = []benchmark{
	{"memory", memory},
	{"wide", wide},
	{"growth", growth},
	{"history", history},
	{"compaction", compaction},
	{"parts", parts},
	{"latency", latency},
	{"transports", transports},
	{"nats", publishing},
	{"window", window},
	{"updates", updates},
	{"kafka", kafka},
	{"stores", stores},
	{"upsert", upsertMode},
	{"idle", idle},
}

func main() {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	home, _ := os.UserCacheDir()
	quick := flag.Bool("quick", false, "use tiny tables, which shows that the benchmarks run and no more")
	cache := flag.String("cache", filepath.Join(home, "feedd-bench", "own"), "keep the tables, about 4 GB, in `DIR`")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run ./bench [FLAG...] [%s]...\n", strings.Join(names, "|"))
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			flag.Usage()
			os.Exit(2)
		}
	}
	size, failed := fullScale, false
	if *quick {
		size = quickScale
	}
	for _, b := range benchmarks {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), b.name) {
			fmt.Printf("\n%s\n", b.name)
			failed = !runOutsideTest(b.name, func(t *outsideTest) { b.run(&bench{TB: t, scale: size, cache: *cache, out: os.Stdout}) }) || failed
		}
	}
	if failed {
		os.Exit(1)
	}
}
