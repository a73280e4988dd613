package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/sinks/internal/writable"
)

// Options say where files go and when one is finished.
type Options struct {
	Path   string
	Format encoding.Format
	// RollRows may be zero for no limit.
	RollBytes, RollRows int64
	RollAfter           time.Duration
}

// Validate says what is wrong with the options.
func (o Options) Validate() error {
	if strings.TrimSpace(o.Path) == "" {
		return change.Errorf(change.InvalidArgument, "path is not set: name the folder for the files")
	}
	if format, err := encoding.ParseFormat(string(o.Format)); err != nil || format == encoding.Table || format == encoding.Protobuf {
		return change.Errorf(change.InvalidArgument, "%q is not a format for files: use parquet, avro, jsonl, debezium, csv or arrow", o.Format)
	}
	return nil
}

// Folder is one sink's place in a store.
type Folder struct {
	Options
	Store storage.Store
	// Dir holds a file until it is finished.
	Dir string
}

// Probe writes nothing, and so cannot try the right to write to an object store.
func (f Folder) Probe(ctx context.Context) (detail string, err error) {
	if _, err := f.Store.List(ctx, f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if local := strings.TrimPrefix(f.Path, "file://"); !strings.Contains(local, "://") {
		return fmt.Sprintf("%q can be written", f.Path), writable.Check(local)
	}
	return fmt.Sprintf("%q can be listed", redact.URI(f.Path)), nil
}
