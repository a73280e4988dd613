package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/sinks"
)

const (
	progressEvery = 500 * time.Millisecond
	clearLine     = "\r\x1b[K"
)

// showProgress keeps a line about a long step on the terminal, if out is one, until stop is called.
func showProgress(out io.Writer, reader *feed.Reader) (stop func()) {
	if !isTerminal(out) {
		return func() {}
	}
	var drawing sync.WaitGroup
	done := make(chan struct{})
	drawing.Go(func() {
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		for shown, stopped := "", false; !stopped; {
			line := ""
			select {
			case <-ticker.C:
				line = describeProgress(status.ProgressOf(reader.Status().Step))
			case <-done:
				stopped = true
			}
			if line != shown {
				_, _ = io.WriteString(out, clearLine+line)
				shown = line
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func describeProgress(step *status.Progress) string {
	if step == nil {
		return ""
	}
	line := fmt.Sprintf("%s: %s of at most %s rows", step.Step, humanize.Comma(step.Rows), humanize.Comma(step.OfRows))
	if step.LeftSeconds != nil {
		line += ", up to " + describeSeconds(step.LeftSeconds) + " left"
	}
	return line
}

// showComparison keeps a line up to date on a terminal, and elsewhere prints one now and then.
func showComparison(out io.Writer, table string) (progress func(sinks.Result), erase func()) {
	every, before, after, last := 10*time.Second, "", "\n", time.Now()
	if isTerminal(out) {
		every, before, after = progressEvery, clearLine, ""
	}
	progress = func(so sinks.Result) {
		if time.Since(last) < every {
			return
		}
		line := fmt.Sprintf("%s: read %s rows of the table", printable(table), humanize.Comma(so.Rows))
		if last = time.Now(); so.Entries > 0 {
			line += fmt.Sprintf(" and %s of the copy", humanize.Comma(so.Entries))
		}
		_, _ = io.WriteString(out, before+line+after)
	}
	return progress, func() { _, _ = io.WriteString(out, before) }
}
