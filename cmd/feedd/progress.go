package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/status"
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
