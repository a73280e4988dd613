package sinks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/writable"
)

var errEnough = errors.New("the first event is all that is needed")

// Probe tries the sink's view of its table, its connection and its rights, and writes nothing. The job needs no store.
func Probe(ctx context.Context, job Job) (detail string, err error) {
	destination, release, err := job.prepare()
	if err != nil {
		return "", err
	}
	defer release()
	var step *change.Step
	options := job.Options
	options.From, options.Follow = feed.AtReset(), false
	err = keyed.Read(ctx, job.Feed, options, func(e change.Event) error {
		step = e.Step
		return errEnough
	})
	switch {
	case step == nil:
		return "", err
	case job.Config.kind() == typeWebhook:
		return job.Config.webhook().Probe(ctx)
	case job.Config.kind() == typeFiles:
		return job.probeFolder(ctx)
	}
	key, err := keyed.Declared(ctx, job.Feed, step)
	if err != nil {
		return "", err
	}
	return destination.Probe(ctx, job.key(), step.Schema, key)
}

// probeFolder cannot try the right to write to an object store.
func (j Job) probeFolder(ctx context.Context) (string, error) {
	path := j.Config.files().Path
	if _, err := j.fileStore().List(ctx, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if local := strings.TrimPrefix(path, "file://"); !strings.Contains(local, "://") {
		return fmt.Sprintf("%q can be written", path), writable.Check(local)
	}
	return fmt.Sprintf("%q can be listed", redact.URI(path)), nil
}
