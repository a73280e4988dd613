package differ

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// spyStore records the files that are opened, and can fail one request.
type spyStore struct {
	storage.Store

	mu     sync.Mutex
	opened []string
	open   int
	// failIn counts down the requests; the one that takes it to 0 fails.
	failIn int
}

var errInjected = change.Errorf(change.Unavailable, "the store is away")

func newSpy() *spyStore { return &spyStore{Store: storage.Local()} }

func (s *spyStore) request(path string, opens int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failIn--; s.failIn == 0 {
		return errInjected
	}
	if s.open += opens; path != "" {
		s.opened = append(s.opened, path)
	}
	return nil
}

// take returns the paths with the suffix that were opened since the last call.
func (s *spyStore) take(suffix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths := slices.DeleteFunc(s.opened, func(path string) bool { return !strings.HasSuffix(path, suffix) })
	s.opened = nil
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func (s *spyStore) ReadAll(ctx context.Context, path string, limit int64) ([]byte, error) {
	if err := s.request(path, 0); err != nil {
		return nil, err
	}
	return s.Store.ReadAll(ctx, path, limit)
}

func (s *spyStore) Open(ctx context.Context, path string, size int64) (storage.File, error) {
	file, err := s.Store.Open(ctx, path, size)
	if err != nil {
		return nil, err
	}
	if err := s.request(path, 1); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return spyFile{file, s}, nil
}

type spyFile struct {
	storage.File
	store *spyStore
}

func (f spyFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if err := f.store.request("", 0); err != nil {
		return err
	}
	return f.File.ReadAt(ctx, p, offset)
}

func (f spyFile) Close() error {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.store.open--
	return f.File.Close()
}

func numbered(from, to int, name string) (rows []tw.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, row(id, name))
	}
	return rows
}

func TestEveryFailedRequestFailsTheStepAndNotTheNext(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, Version: 3, Seed: 1})
	w.Append(numbered(0, 20, "a")...)
	w.Append(numbered(20, 40, "b")...)
	from := w.Commit(tw.Upsert(row(1, "x")))
	to := w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 25), tw.Row{"name": "y"}), tw.Delete(tw.MergeOnRead, tw.Where("id", 3)), tw.Upsert(row(4, "z")))
	spy := newSpy()
	in := openTable(t, w.Dir(), spy)
	for _, request := range []Request{between(t, in, from, to), between(t, in, 0, to)} {
		want := mustDiff(t, newEngine(t, Options{}), request, plain)
		for nth := 1; ; nth++ {
			e := treatAsLarge(newEngine(t, Options{Threads: 1, Dir: w.Dir()}))
			spy.failIn = nth
			got, err := tryDiff(t, e, request, plain)
			if spy.failIn > 0 {
				spy.failIn = 0
				break
			}
			if !errors.Is(err, errInjected) || change.ReasonOf(err) != change.Unavailable {
				t.Fatalf("request %d failed, and the step gave %v and %v", nth, got, err)
			}
			if again := mustDiff(t, e, request, plain); again.String() != want.String() || spy.open != 0 {
				t.Fatalf("after request %d failed: %v with %d files open, want %v", nth, again, spy.open, want)
			}
		}
	}
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, PartitionBy: []string{"truncate[100](id)"}, Seed: 1})
	for i := range 8 {
		w.Append(numbered(100*i, 100*i+50, "a")...)
	}
	base := w.Head()
	appended := w.Append(row(900, "b"))
	upserted := w.Commit(tw.DeleteKeysInPartition(nil, row(310, "")), tw.Append(row(310, "c")))
	again := w.Commit(tw.DeleteKeysInPartition(nil, row(320, "")), tw.Append(row(320, "d")))
	compacted := w.Commit(tw.Compact())
	last := w.Commit(tw.Upsert(row(5, "e"), row(705, "e")))
	lastFiles := 2 + len(w.Files(tw.EqualityDeletes))
	spy := newSpy()
	in := openTable(t, w.Dir(), spy)
	reads := func(e *Engine, request Request, suffix string, want int) {
		t.Helper()
		spy.take("")
		mustDiff(t, e, request, nil)
		if got := spy.take(suffix); len(got) != want {
			t.Errorf("read %d files, want %d: %v", len(got), want, got)
		}
	}
	cold := func() *Engine { return newEngine(t, Options{}) }
	const lists = 2
	reads(cold(), between(t, in, base, appended), ".avro", lists+1)
	reads(cold(), between(t, in, appended, upserted), ".avro", lists+9+2) // the manifest list's summaries are not believed

	warm := cold()
	reads(warm, between(t, in, appended, upserted), ".parquet", 3)
	reads(warm, between(t, in, upserted, again), ".parquet", 2)

	request := between(t, in, again, compacted)
	request.TrustRewrite = true
	if whole := int64(DefaultMemory / 16 * 5 / 8 * 7); warm.shared.Cache.HasRoom(whole) {
		t.Error("the cache gave up files that are in use")
	} else if reads(warm, request, ".parquet", 0); !warm.shared.Cache.HasRoom(whole) {
		t.Error("the cache holds on to compacted files")
	}
	warm.Warm(t.Context(), request.To, request)
	warm.warmer.done.Wait()
	reads(warm, between(t, in, compacted, last), ".parquet", lastFiles)

	request = between(t, in, compacted, last)
	request.Upsert = true
	reads(cold(), request, ".parquet", lastFiles)

	request = between(t, in, 0, base)
	request.Filter = bindFilter(t, request.Schema, "id = 210")
	reads(cold(), request, ".parquet", 1)

	request = between(t, in, 0, base)
	request.Columns, request.Skip = &change.Schema{Fields: request.Schema.Fields[1:]}, 390
	if got := mustDiff(t, cold(), request, plain); len(got.changes) != 10 || got.counts.Inserts != 400 {
		t.Errorf("resumed with %d of %d rows", len(got.changes), got.counts.Inserts)
	}
}

func TestEstimateReadsOnlyManifests(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed})
	from := w.Append(numbered(0, 50, "a")...)
	to := w.Commit(tw.Upsert(numbered(0, 5, "b")...))
	var bytes int64
	for _, file := range slices.Concat(w.Files(tw.Data), w.Files(tw.EqualityDeletes)) {
		bytes += file.Size
	}
	spy := newSpy()
	d, err := newEngine(t, Options{}).Diff(t.Context(), between(t, openTable(t, w.Dir(), spy), from, to))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := d.Estimate(), (Estimate{Rows: 10, Exposed: 50, Bytes: bytes, Files: 3}); got != want || len(spy.take(".parquet")) > 0 {
		t.Errorf("got %+v, want %+v from manifests alone", got, want)
	}
}

func TestSpillIsBoundedAndLeavesNoFile(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed})
	from, to := w.Append(numbered(0, 4000, "a")...), w.Commit(rewrite(numbered(0, 4000, "b")...)...)
	request, dir := between(t, openTable(t, w.Dir(), nil), from, to), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "feedd-spool-1"), []byte("left by a crash"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := tryDiff(t, newEngine(t, Options{Memory: 1, SpillBytes: 128 << 10, Dir: dir}), request, nil)
	if change.ReasonOf(err) != change.Unsupported || !strings.Contains(err.Error(), "128 KiB") {
		t.Errorf("past the limit: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("a crash now would leave %v", left)
	}
}
