package natsserver

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
)

// serverLog passes the server's messages to slog, and keeps a fatal one in place of exiting.
type serverLog struct {
	logger *slog.Logger
	mu     sync.Mutex
	err    error
}

func newLog(logger *slog.Logger) *serverLog {
	return &serverLog{logger: cmp.Or(logger, slog.New(slog.DiscardHandler)).With("component", "nats-server")}
}

func (l *serverLog) logf(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) { l.logf(slog.LevelDebug, format, args) }
func (l *serverLog) Debugf(format string, args ...any)  { l.logf(slog.LevelDebug, format, args) }
func (l *serverLog) Tracef(format string, args ...any)  { l.logf(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.logf(slog.LevelWarn, format, args) }
func (l *serverLog) Errorf(format string, args ...any)  { l.logf(slog.LevelError, format, args) }

// Fatalf is how the server reports that it cannot start.
func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			err = cause
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
	}
}

func (l *serverLog) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}
