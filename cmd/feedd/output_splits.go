package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/encoding"
)

// openSplits returns the writer of a stream that mixes tables or shards.
func (o *output) openSplits(stdout io.Writer, request client.Request) (*feedWriter, error) {
	format, err := encoding.ParseFormat(cmp.Or(o.format, string(encoding.JSONL)))
	if err == nil && o.dir == "" && format.OnlyRows() {
		err = change.Errorf(change.InvalidArgument, "%s cannot tell tables or shards apart in one stream: give --output for a folder of each, or use jsonl", format)
	}
	if err != nil {
		return nil, err
	}
	// That also checks the folder, in which it writes nothing unless it is closed.
	writer, err := o.openOutput(stdout, nil)
	if err != nil || o.dir == "" {
		return writer, err
	}
	folders := &splitFolders{format: format, dir: o.dir, wholeSteps: request.Subscription != "", writers: map[string]*encoding.FolderWriter{}}
	return &feedWriter{Writer: folders, splits: folders}, nil
}

// splitFolders writes each table, or each shard of a table, into a folder of its own.
type splitFolders struct {
	format     encoding.Format
	dir        string
	wholeSteps bool
	writers    map[string]*encoding.FolderWriter
	// last took the last event.
	last *encoding.FolderWriter
}

func (s *splitFolders) Write(e change.Event) (err error) {
	// A table's name must not lead out of the folder, or hide in it.
	name := url.PathEscape(e.Step.Table)
	if rest, hidden := strings.CutPrefix(name, "."); hidden {
		name = "%2E" + rest
	}
	if e.Step.Shard.Of > 0 {
		name = filepath.Join(name, fmt.Sprint("shard-", e.Step.Shard.Number))
	}
	if s.last = s.writers[name]; s.last != nil && e.Rewound {
		// Another worker may have added files meanwhile, whose numbers a new writer goes on from.
		s.last.Discard()
		s.last = nil
	}
	if s.last == nil {
		if s.last, err = encoding.NewFolderWriter(s.format, filepath.Join(s.dir, name), encoding.Options{}); err != nil {
			return err
		}
		s.writers[name] = s.last
	}
	return s.last.Write(e)
}

// Flush completes only the file of the last event, since the others may be within a step.
func (s *splitFolders) Flush() error {
	if s.last == nil {
		return nil
	}
	return s.last.Flush()
}

// Close completes the open files. Those of a subscription hold steps that will come again, and are removed.
func (s *splitFolders) Close() (err error) {
	for _, writer := range s.writers {
		if s.wholeSteps {
			writer.Discard()
		}
		err = errors.Join(err, writer.Flush())
	}
	return err
}
