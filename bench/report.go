package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// amount is a measured number and its unit.
type amount struct {
	value float64
	unit  string
}

func millis(d time.Duration) amount  { return amount{d.Seconds() * 1000, "ms"} }
func mebibytes(bytes int64) amount   { return amount{float64(bytes) / (1 << 20), "MiB"} }
func kibibytes(bytes float64) amount { return amount{bytes / (1 << 10), "KiB"} }

func rate(rows int64, took time.Duration) amount {
	return amount{float64(rows) / took.Seconds(), "rows/s"}
}

func (a amount) String() string {
	if a.value < 100 {
		return strconv.FormatFloat(a.value, 'g', 3, 64) + " " + a.unit
	}
	return humanize.Commaf(math.Round(a.value)) + " " + a.unit
}

// figure is one line of the report. Its peer is measured in the same run and unit. Peer and target are optional.
type figure struct {
	name     string
	got      amount
	peerName string
	peer     amount
	target   target
}

// target says what it asks of a figure, and whether that is met.
type target func(figure) (text string, met bool)

func atMost(limit float64) target {
	return func(f figure) (string, bool) {
		return fmt.Sprint("at most ", amount{limit, f.got.unit}), f.got.value <= limit
	}
}

func atLeast(limit float64) target {
	return func(f figure) (string, bool) {
		return fmt.Sprint("at least ", amount{limit, f.got.unit}), f.got.value >= limit
	}
}

func atMostTimesPeer(factor float64) target {
	return func(f figure) (string, bool) {
		return fmt.Sprintf("at most %g×", factor), f.got.value <= factor*f.peer.value
	}
}

func atLeastTimesPeer(factor float64) target {
	return func(f figure) (string, bool) {
		return fmt.Sprintf("at least %g×", factor), f.got.value >= factor*f.peer.value
	}
}

func (b *bench) report(f figure) {
	var peer, outcome string
	if f.peerName != "" {
		peer = fmt.Sprintf("%.2f× %s (%s)", f.got.value/f.peer.value, f.peerName, f.peer)
	}
	if f.target != nil {
		text, met := f.target(f)
		if outcome = "MISSED: " + text; met {
			outcome = "met: " + text
		}
	}
	_, _ = fmt.Fprintln(b.out, strings.TrimRight(fmt.Sprintf("  %-52s %17s  %-62s %s", f.name, f.got, peer, outcome), " "))
}
