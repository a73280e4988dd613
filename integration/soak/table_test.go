//go:build servers

package soak

import (
	"context"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"time"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const (
	keys = 300
	// keptSnapshots outlasts the longest stall and pause of a subscriber.
	keptSnapshots = 100
)

var crcTable = crc64.MakeTable(crc64.ISO)

func hashRow(id int, note string) uint64 {
	sum := crc64.Checksum(fmt.Append(nil, id, note), crcTable)
	// A CRC is linear, and the hashes are to be summed.
	return sum * (sum>>29 | 1)
}

// busyTable is a table that keeps committing, and what its rows sum to at each snapshot.
type busyTable struct {
	name   string
	random *rand.Rand

	mu      sync.Mutex
	writer  *tw.Writer
	sums    map[int64]uint64
	commits int
}

func newBusyTable(warehouse string, number int) (*busyTable, error) {
	name := fmt.Sprintf("t%02d", number)
	writer, err := tw.Create(filepath.Join(warehouse, "db", name), tw.Options{Columns: "id int key, note string", Version: 2 + number%2, KeepVersions: 5})
	if err != nil {
		return nil, err
	}
	b := &busyTable{name: "db." + name, random: rand.New(rand.NewPCG(uint64(number), 0)), writer: writer, sums: map[int64]uint64{}}
	b.record(writer.Append(b.rows(keys)...))
	return b, writer.Err()
}

func (b *busyTable) note() string { return strings.Repeat(fmt.Sprintf("%016x", b.random.Uint64()), 40) }

func (b *busyTable) rows(count int) (rows []tw.Row) {
	for _, id := range b.random.Perm(keys)[:count] {
		rows = append(rows, tw.Row{"id": id, "note": b.note()})
	}
	return rows
}

func (b *busyTable) record(snapshot int64) {
	var sum uint64
	for _, row := range b.writer.Rows() {
		sum += hashRow(row["id"].(int), row["note"].(string))
	}
	b.sums[snapshot] = sum
}

func (b *busyTable) sumAt(snapshot int64) (uint64, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	sum, known := b.sums[snapshot]
	return sum, known
}

func (b *busyTable) run(ctx context.Context, every time.Duration) error {
	for rest(ctx, every/2+time.Duration(b.random.Int64N(int64(every)))) {
		if err := b.commit(); err != nil {
			return err
		}
	}
	return nil
}

func (b *busyTable) commit() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	w, some := b.writer, tw.Where("id", b.random.IntN(keys), b.random.IntN(keys))
	b.commits++
	switch draw := b.random.IntN(10); {
	case b.commits%12 == 0:
		w.Commit(tw.Compact())
		w.KeepLast(keptSnapshots)
	case b.commits%12 == 6 && draw < 3:
		snapshots := w.Snapshots()
		w.SetHead(snapshots[len(snapshots)-2])
	case draw == 0:
		w.Commit(tw.Delete(tw.MergeOnRead, some))
	case draw == 1:
		w.Commit(tw.Update(tw.CopyOnWrite, some, tw.Row{"note": b.note()}))
	default:
		w.Commit(tw.Upsert(b.rows(20)...))
	}
	b.record(w.Head())
	return w.Err()
}

// rest reports whether the time passed before ctx ended.
func rest(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
