package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/storage"
)

// output is where and how a command writes events.
type output struct {
	format, dir string
}

func (o *output) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.format, "format", "", "table, jsonl, debezium, csv, avro, arrow, parquet or protobuf (default table on a terminal, else jsonl)")
	flags.StringVar(&o.dir, "output", "", "write numbered files into the local folder `DIR` instead of standard output")
}

// openOutput returns the writer. The schema, which may be nil, shapes the output of a feed without events.
func (o *output) openOutput(stdout io.Writer, schema *change.Schema) (*feedWriter, error) {
	if !storage.IsLocal(o.dir) || strings.HasPrefix(strings.ToLower(o.dir), "file:/") {
		return nil, change.Errorf(change.InvalidArgument, "--output takes a folder on this machine, and %q is a URL: give a plain path, and copy the files from there", redact.URI(o.dir))
	}
	if o.dir != "" {
		stdout = io.Discard
	}
	format, options := encoding.ForOutput(stdout)
	options.Schema = schema
	if o.format != "" {
		var err error
		if format, err = encoding.ParseFormat(o.format); err != nil {
			return nil, err
		}
	}
	if o.dir != "" {
		folder, err := encoding.NewFolderWriter(format, o.dir, options)
		return &feedWriter{Writer: folder, folder: folder}, err
	}
	writer, err := encoding.NewWriter(format, stdout, options)
	return &feedWriter{Writer: writer}, err
}

// feedWriter writes one feed, and decides what becomes of the output when that ends early.
type feedWriter struct {
	encoding.Writer
	folder *encoding.FolderWriter // nil on standard output
	splits *splitFolders          // takes its place for a pattern or shards
	// live has each step flushed. endless makes an interrupt between two steps the normal end.
	live, endless bool
	// wholeSteps keeps part of a step out of the folder, for a reader whose next run repeats the step.
	wholeSteps bool
	endedEarly bool
}

func (w *feedWriter) writeEvents(ctx context.Context, events iter.Seq2[change.Event, error]) error {
	w.endedEarly = true
	betweenSteps := true
	for event, err := range events {
		if w.endless && betweenSteps && ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return w.Close()
		}
		if err == nil {
			err = w.Write(event)
		}
		if betweenSteps = event.Op == change.OpCommit; err == nil && w.live && betweenSteps {
			err = w.Flush()
		}
		if err != nil {
			return w.stop(err)
		}
	}
	err := w.Close()
	w.endedEarly = err != nil
	return err
}

// stop completes a folder's last file. Standard output is only flushed, lest its reader take it for the whole feed.
func (w *feedWriter) stop(cause error) error {
	if w.splits != nil {
		return errors.Join(cause, w.splits.Close())
	}
	if w.folder != nil && w.wholeSteps {
		w.folder.Discard()
	}
	if err := w.Flush(); err != nil && w.folder != nil {
		// With %v, an interrupt does not hide that the file is lost.
		return fmt.Errorf("%v; then %w", cause, err) //nolint:errorlint // As above.
	}
	return cause
}

// sayHowToGoOn prints the cursor at which a folder ends, unless it holds the whole feed. Start is the feed's first, or zero.
func (w *feedWriter) sayHowToGoOn(notes io.Writer, start change.Cursor) {
	if w.folder == nil || !w.endedEarly {
		return
	}
	at, state := w.folder.Kept(), "the output ends with a whole step"
	switch {
	case at.IsZero():
		at, state = start, "this run added no change to the output"
	case !at.Done:
		state = "the last file ends inside a step, which is not whole without the rest"
	}
	if !at.IsZero() {
		state += ": go on with the same options and --from " + at.String()
	}
	_, _ = fmt.Fprintln(notes, "feedd:", state)
}
