package table

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// Options say how to reach a table's files. The zero value reads them where they are recorded.
type Options struct {
	// Store reads the files. If nil, each path's scheme picks one, configured by Properties.
	Store storage.Store
	// Properties configure object stores, by Iceberg's names, such as "s3.endpoint".
	Properties map[string]string
	// Relocate maps recorded paths to where the files are. The longest match wins.
	Relocate []Relocation
	// NoGuess refuses the folder of a table that belongs to a catalog, where the newest file may be that of a failed commit.
	NoGuess bool
	// Previous is an earlier version that was opened with the same options. Its
	// connections and unchanged schemas are reused. The new version does not keep it alive.
	Previous *Table
}

func (o Options) store() storage.Store {
	switch {
	case o.Store != nil:
		return o.Store
	case o.Previous != nil:
		return o.Previous.store.base
	default:
		return storage.New(storage.Options{Properties: o.Properties, AllowLocal: true})
	}
}

// Open reads a table from its metadata file, or from the newest one in its folder.
// If the table was copied there from the place that it records, its files are read from the copy.
func Open(ctx context.Context, location string, options Options) (*Table, error) {
	options.Store = options.store()
	folder := NewFolder(location)
	path, err := folder.Newest(ctx, "", options)
	if err != nil {
		return nil, err
	}
	return folder.Open(ctx, path, options)
}

// Open reads a metadata file that [Folder.Newest] found.
func (f *Folder) Open(ctx context.Context, path string, options Options) (*Table, error) {
	options.Store = options.store()
	metadata, err := options.Store.ReadAll(ctx, relocateGiven(path, options.Relocate), maxMetadataBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, change.Errorf(change.NotFound, "there is no Iceberg table at %q: %w", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, readError("metadata file", err)
	}
	t, err := Parse(metadata, path, options)
	if err != nil {
		return nil, err
	}
	if f.isGuess(path) {
		t.history = guessedHistory{metadataHistory{t}}
	}
	if err := t.detectCopy(ctx, options.Previous); err != nil {
		return nil, err
	}
	return t, nil
}

// Parse reads the contents of the metadata file at location, gzipped or not. It keeps no part of the slice.
func Parse(metadata []byte, location string, options Options) (*Table, error) {
	t, err := parseMetadata(metadata, options.Previous)
	if err != nil {
		return nil, fileError("metadata file", location, err)
	}
	t.metadataLocation = location
	t.store = newRelocatedStore(options.store(), options.Relocate, location)
	t.history = metadataHistory{t}
	return t, nil
}

// IsMetadataFile reports whether a name or a path is that of a metadata file.
func IsMetadataFile(location string) bool {
	return strings.HasSuffix(location, ".metadata.json") || strings.HasSuffix(location, ".metadata.json.gz")
}

// MetadataText returns a metadata file's JSON. It undoes gzip, which it knows by content since names mislead, and drops a byte order mark.
func MetadataText(metadata []byte) ([]byte, error) {
	if bytes.HasPrefix(metadata, []byte("\x1f\x8b")) {
		reader, err := gzip.NewReader(bytes.NewReader(metadata))
		if err != nil {
			return nil, err
		}
		if metadata, err = io.ReadAll(io.LimitReader(reader, maxMetadataBytes+1)); err != nil {
			return nil, err
		}
	}
	if len(metadata) > maxMetadataBytes {
		return nil, change.Errorf(change.Unsupported, "it is over the limit of %d MiB: expire some snapshots", maxMetadataBytes>>20)
	}
	return bytes.TrimPrefix(metadata, []byte("\ufeff")), nil
}
