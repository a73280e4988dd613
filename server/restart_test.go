package server

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
)

func TestABackgroundTaskStartsAgainAfterAPanic(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		s, runs, again := &Server{logger: slog.New(slog.DiscardHandler)}, 0, make(chan struct{})
		s.runUntilClosed(func(ctx context.Context) {
			if runs++; runs == 1 {
				panic("a bug")
			}
			close(again)
			<-ctx.Done()
		})
		<-again
		s.Close()
	})
}
