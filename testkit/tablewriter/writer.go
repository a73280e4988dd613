// Package tablewriter writes real Iceberg tables into a folder, for the demo, tests and benchmarks.
//
//	w := tablewriter.New(t, tablewriter.Options{Columns: "id long key, name string"})
//	first := w.Append(tablewriter.Row{"id": 1, "name": "a"})
//	w.Commit(tablewriter.Update(tablewriter.MergeOnRead, tablewriter.Where("id", 1), tablewriter.Row{"name": "b"}))
//	w.SetHead(first)
//
// Tables have format version 1, 2 or 3, Parquet files and the Hadoop catalog's
// layout. Each method publishes one metadata version, atomically.
//
// A [Writer] is its table's only writer and never reads it back: it keeps the
// rows of unexpired files in memory. It is not safe for concurrent use. After
// its first error it does nothing, so [Writer.Err] needs checking only at the end.
package tablewriter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
)

// Options describe a new table. Only Columns or Schema is needed.
type Options struct {
	// DataFolder is a folder below "data" for all Parquet files. It stands in for those of partitions, such as "region=eu".
	DataFolder string
	// Columns is a list such as `id long key, at timestamptz required, tags list<string>,
	// place struct<x: int, y: int>, n int default 5`. The word "key" makes an identifier field.
	Columns string
	// Schema is used in place of Columns, with its own field IDs.
	Schema *change.Schema
	// PartitionBy holds top-level columns and their transforms: "origin", "day(at)", "bucket[4](id)".
	PartitionBy []string
	// Version is the format version; 0 means 2.
	Version    int
	Properties map[string]string
	// Location is the folder that the table records, if it is to be copied there.
	Location string
	// Seed fixes the UUID, snapshot IDs and file names; 0 picks them at random.
	Seed uint64
	// Clock gives the time of each commit. By default it is now, and at least a millisecond after the last.
	Clock func() time.Time
	// RowGroupRows is the most rows in a Parquet row group; 0 means 2^20.
	RowGroupRows int
	// MaxManifests is how many manifests a snapshot may have before a commit merges them; 0 means 100.
	MaxManifests int
	// KeepVersions is how many metadata files stay in the folder; 0 keeps all.
	KeepVersions int
}

// Writer writes one table.
type Writer struct {
	dir     string
	options Options
	random  *rand.Rand
	test    TB
	err     error
	// inTransaction holds back new metadata versions.
	inTransaction bool
	// written holds the recorded path of every file but the metadata versions, so that expiry can find the unused.
	written map[string]bool
	metadata
}

// TB is the part of [testing.TB] that [New] uses.
type TB interface {
	Helper()
	TempDir() string
	Fatal(args ...any)
}

// New creates a table in a temporary folder. Any error, now or later, fails the test.
func New(t TB, options Options) *Writer {
	t.Helper()
	return NewIn(t, filepath.Join(t.TempDir(), "table"), options)
}

// NewIn is like [New], in a given folder.
func NewIn(t TB, dir string, options Options) *Writer {
	t.Helper()
	w, err := Create(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	w.test = t
	return w
}

// Create creates a table without snapshots, in a folder that holds none.
func Create(dir string, options Options) (*Writer, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	w := &Writer{dir: dir, random: rand.New(rand.NewPCG(cmp.Or(options.Seed, rand.Uint64()), 0))}
	w.publish(func() error { return w.create(options) })
	return w, w.err
}

func (w *Writer) create(options Options) error {
	if existing, _ := os.ReadDir(filepath.Join(w.dir, "metadata")); len(existing) > 0 {
		return fmt.Errorf("there is a table at %q already: remove it, or choose another folder", w.dir)
	}
	options.Location = strings.TrimSuffix(cmp.Or(options.Location, filepath.ToSlash(w.dir)), "/")
	w.options, w.written = options, map[string]bool{}
	w.metadata = metadata{
		uuid: w.newUUID(), format: cmp.Or(options.Version, 2), refs: map[string]ref{},
		properties: map[string]string{}, lastPartitionID: firstPartitionID - 1,
	}
	maps.Copy(w.properties, options.Properties)
	return errors.Join(os.MkdirAll(filepath.Join(w.dir, "metadata"), 0o750), os.MkdirAll(filepath.Join(w.dir, "data"), 0o750),
		w.define(options))
}

// define makes the options' schema and partition spec the current ones.
func (w *Writer) define(options Options) (err error) {
	schema := options.Schema
	if schema == nil {
		if schema, err = w.parseSchema(options.Columns); err != nil {
			return err
		}
	}
	w.useSchema(schema.Fields, schema.IdentifierFieldIDs)
	return w.useSpec(options.PartitionBy)
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Dir returns the table's folder.
func (w *Writer) Dir() string { return w.dir }

// MetadataFile returns the newest metadata file.
func (w *Writer) MetadataFile() string { return w.LocalPath(w.versionPath(w.version)) }

// LocalPath returns where a recorded path is on disk.
func (w *Writer) LocalPath(recorded string) string {
	return filepath.Join(w.dir, filepath.FromSlash(strings.TrimPrefix(recorded, w.options.Location)))
}

// Transaction publishes all that do does as one metadata version, which is also far cheaper than thousands.
func (w *Writer) Transaction(do func()) {
	w.publish(func() error {
		outer := w.inTransaction
		w.inTransaction = true
		do()
		w.inTransaction = outer
		return w.err
	})
}

// SetProperty sets a table property.
func (w *Writer) SetProperty(name, value string) {
	w.publish(func() error {
		w.properties[name] = value
		return nil
	})
}

// Upgrade raises the format version. Rows get their lineage from the first commit in version 3.
func (w *Writer) Upgrade(version int) {
	w.publish(func() error {
		w.format = max(w.format, version)
		return nil
	})
}

// Drop removes the table's files. [Writer.Recreate] may follow.
func (w *Writer) Drop() {
	w.try(func() error {
		return errors.Join(os.RemoveAll(filepath.Join(w.dir, "metadata")), os.RemoveAll(filepath.Join(w.dir, "data")))
	})
}

// Recreate drops the table and creates another, with a new UUID, in the same folder.
func (w *Writer) Recreate(options Options) {
	w.Drop()
	w.publish(func() error { return w.create(options) })
}

func (w *Writer) try(do func() error) {
	if w.err != nil {
		return
	}
	if w.err = do(); w.err != nil && w.test != nil {
		w.test.Fatal(w.err)
	}
}

// publish changes the table and writes its next version.
func (w *Writer) publish(change func() error) {
	w.try(func() error {
		if err := change(); err != nil || w.inTransaction {
			return err
		}
		return w.writeVersion()
	})
}

// tick returns the time of a change, in milliseconds.
func (w *Writer) tick() int64 {
	if w.options.Clock != nil {
		w.updated = w.options.Clock().UnixMilli()
	} else {
		w.updated = max(w.updated+1, time.Now().UnixMilli())
	}
	return w.updated
}

func (w *Writer) newUUID() string {
	var id uuid.UUID
	for i := range id {
		id[i] = byte(w.random.Uint32())
	}
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id.String()
}

// writeFile writes a new file whose name is a pattern with %s for a UUID, and returns its recorded path.
func (w *Writer) writeFile(pattern string, content []byte) (string, error) {
	path := w.options.Location + "/" + fmt.Sprintf(pattern, w.newUUID())
	w.written[path] = true
	if err := os.MkdirAll(filepath.Dir(w.LocalPath(path)), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(w.LocalPath(path), content, 0o600)
}
