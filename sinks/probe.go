package sinks

import (
	"context"
	"errors"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

var errEnough = errors.New("the first event is all that is needed")

// Probe tries the sink's view of its table, its connection and its rights, and writes nothing. The job needs no store.
func Probe(ctx context.Context, job Job) (detail string, err error) {
	destination, err := job.prepare()
	if err != nil {
		return "", err
	}
	defer job.release()
	var step *change.Step
	options := job.Options
	options.From, options.Follow = feed.AtReset(), false
	err = keyed.Read(ctx, job.Feed, options, func(e change.Event) error {
		step = e.Step
		return errEnough
	})
	if step == nil {
		return "", err
	}
	if log, ok := destination.(changeLog); ok {
		return log.Probe(ctx)
	}
	key, err := keyed.Declared(ctx, job.Feed, step)
	if err != nil {
		return "", err
	}
	return destination.(copier).Probe(ctx, job.key(), step.Schema, key)
}
