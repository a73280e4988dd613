package cache

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/feedd/feedd/differ/internal/spool"
)

type sized struct {
	bytes  int64
	closed bool
}

func (s *sized) Memory() int64 { return s.bytes }
func (s *sized) OnDisk() bool  { return false }
func (s *sized) Close()        { s.closed = true }

func loadSized(t *testing.T, c *Cache, path string, bytes int64) (*sized, func()) {
	t.Helper()
	value, release, err := Load(t.Context(), c, File{Path: path}, Facet{}, func() (*sized, error) { return &sized{bytes: bytes}, nil })
	if err != nil {
		t.Fatal(err)
	}
	return value, release
}

func TestAnEvictedValueStaysOpenForItsUser(t *testing.T) {
	c := New(10_000, spool.NewDisk(t.TempDir(), 0))
	first, release := loadSized(t, c, "a", 6000)
	_, releaseSecond := loadSized(t, c, "b", 6000)
	releaseSecond()
	if c.Has(File{Path: "a"}, Facet{}) || first.closed {
		t.Error("the older entry should be evicted, and open")
	}
	if release(); !first.closed {
		t.Error("its last user should close it")
	}
}

func TestOptionalEntriesPushOutOnlyIdleOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(10_000, spool.NewDisk(t.TempDir(), 0))
		for _, age := range []func(){func() { time.Sleep(2 * idleAfter) }, func() { c.Retire(File{Path: "a"}) }} {
			_, release := loadSized(t, c, "a", 6000)
			if release(); c.HasRoom(6000) {
				t.Error("an entry in use made room")
			}
			if age(); !c.HasRoom(6000) {
				t.Error("an idle entry made no room")
			}
		}
	})
}

func TestRetiredEntriesSoonGiveWayOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(10_000, spool.NewDisk(t.TempDir(), 0))
		use := func(path string) {
			_, release := loadSized(t, c, path, 10)
			release()
		}
		kept := func() (paths string) {
			c.Space(smallBlob + 1)
			for _, path := range "abc" {
				if c.Has(File{Path: string(path)}, Facet{}) {
					paths += string(path)
				}
			}
			return paths
		}
		use("a")
		use("b")
		use("c")
		c.Retire(File{Path: "a"})
		c.Retire(File{Path: "b"})
		if got := kept(); got != "abc" {
			t.Errorf("at once, %q are left", got)
		}
		use("b") // by a reader that is further behind
		if time.Sleep(2 * retiredFor); kept() != "bc" {
			t.Errorf("later, %q are left", kept())
		}
	})
}

func TestAWaiterBuildsWhenTheBuilderFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, fail := New(10_000, spool.NewDisk(t.TempDir(), 0)), make(chan error)
		go func() {
			_, _, _ = Load(t.Context(), c, File{Path: "a"}, Facet{}, func() (*sized, error) { return nil, <-fail })
		}()
		synctest.Wait()
		go func() {
			synctest.Wait()
			fail <- errors.New("cancelled")
		}()
		if value, _ := loadSized(t, c, "a", 7); value.bytes != 7 {
			t.Errorf("got %v", value)
		}
	})
}
