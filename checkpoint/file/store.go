// Package file keeps checkpoints in a folder, one file for each.
//
// A record is written beside its file, synced and renamed over it, so a crash
// leaves the old record or the new one. A record holds the identity of its own file, which no copy has.
// One server has the folder at a time, and commands may edit records beside it.
package file

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/internal/codec"
)

const (
	recordSuffix = ".checkpoint"
	draftSuffix  = ".draft"
	lockName     = "LOCK"
	// writingName is a file that writers lock: a command alone, and a server's writers together.
	writingName = "WRITING"
)

// Store is a [checkpoint.Store] in a folder.
type Store struct {
	dir  string
	lock *flock.Flock // nil in a store that was opened beside its server
	// Writers of different records rarely share a stripe, so their syncs overlap.
	stripes [64]sync.Mutex
	closed  bool // written under every stripe
	// write is replaced by tests, to run out of space.
	write func(*os.File, []byte) (int, error)
}

// Open creates the folder if need be and locks it. A second opener gets [change.Conflict].
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockName)), write: (*os.File).Write}
	if err := makeDir(dir); err != nil {
		return nil, s.explain("create the checkpoint folder", err)
	}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, s.explain("lock the checkpoint folder", err)
	}
	if !locked {
		return nil, change.Errorf(change.Conflict, "another feedd is using the checkpoints in %s: stop it, or choose another --data-dir", dir)
	}
	removeDrafts(dir)
	return s, nil
}

// OpenBeside opens an existing folder, even while a server has it.
func OpenBeside(dir string) (*Store, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, change.Errorf(change.NotFound, "there are no checkpoints in %s: pass the --data-dir of `feedd serve`", dir)
	}
	return &Store{dir: dir, write: (*os.File).Write}, nil
}

// Get implements [checkpoint.Store].
func (s *Store) Get(_ context.Context, key checkpoint.Key) (checkpoint.Record, bool, error) {
	return s.read(codec.Name(key), key)
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name+recordSuffix) }

func (s *Store) read(name string, key checkpoint.Key) (checkpoint.Record, bool, error) {
	data, file, err := readAtMost(s.path(name), codec.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint.Record{}, false, nil
	}
	if err != nil {
		return checkpoint.Record{}, false, s.explain("read the "+key.String(), err)
	}
	record, err := codec.Unmarshal(data, name, key, s.path(name), file)
	return record, err == nil, err
}

// Put implements [checkpoint.Store].
func (s *Store) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	err := s.modify(ctx, record.Key, func(name string) error {
		if err := s.expect(name, record.Key, record.Revision); err != nil {
			return err
		}
		record.Updated = time.Now()
		if record.Revision == 0 {
			// Starting from the clock keeps a deleted record's revisions from coming back.
			record.Revision = uint64(record.Updated.UnixMicro())
		}
		record.Revision++
		return s.explain("save the "+record.String(), s.replace(s.path(name), func(file string) ([]byte, error) { return codec.Marshal(record, file) }))
	})
	if err != nil {
		return 0, err
	}
	return record.Revision, nil
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, key checkpoint.Key, revision uint64) error {
	return s.modify(ctx, key, func(name string) error {
		if revision != 0 {
			if err := s.expect(name, key, revision); err != nil {
				return err
			}
		}
		return s.explain("delete the "+key.String(), remove(s.path(name)))
	})
}

func (s *Store) modify(ctx context.Context, key checkpoint.Key, apply func(name string) error) error {
	name := codec.Name(key)
	stripe := &s.stripes[crc32.ChecksumIEEE([]byte(name))%uint32(len(s.stripes))]
	stripe.Lock()
	defer stripe.Unlock()
	if s.closed {
		return change.Errorf(change.InvalidArgument, "the checkpoints in %s are not open for writing", s.dir)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	writing := flock.New(filepath.Join(s.dir, writingName), flock.SetPermissions(0o644))
	take := writing.RLock
	if s.lock == nil {
		take = writing.Lock
	}
	if err := take(); err != nil {
		return s.explain("lock the "+key.String(), err)
	}
	defer func() { _ = writing.Close() }()
	return apply(name)
}

func (s *Store) expect(name string, key checkpoint.Key, revision uint64) error {
	stored, _, err := s.read(name, key)
	if err == nil && stored.Revision != revision {
		return codec.Conflict(key)
	}
	return err
}

// List implements [checkpoint.Store].
func (s *Store) List(_ context.Context, table string) ([]checkpoint.Record, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, s.explain("list the checkpoints", err)
	}
	prefix := ""
	if table != "" {
		prefix = codec.TablePrefix(table)
	}
	var records []checkpoint.Record
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		if !isRecord || !strings.HasPrefix(name, prefix) {
			continue
		}
		if key, ours := codec.KeyOf(name); ours {
			if record, found, err := s.read(name, key); found || err != nil {
				records = append(records, codec.Listed(table, key, record, err))
			}
		}
	}
	slices.SortFunc(records, func(a, b checkpoint.Record) int { return a.Compare(b.Key) })
	return records, nil
}

// Close waits for writes in progress and unlocks the folder.
func (s *Store) Close() error {
	for i := range s.stripes {
		s.stripes[i].Lock()
		defer s.stripes[i].Unlock()
	}
	s.closed = true
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}
