package kv

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/tempfile"
)

const (
	hashBytes, blockHashes = 16, 256
	// leastRecent is how many changes are kept in memory before they are merged into a small file.
	leastRecent = 1 << 15
)

// keySet is the hashes of a table's keys: a file in the order of their ranks, and the changes since it was written.
// In memory it takes about a byte for every five keys.
type keySet struct {
	dir  string
	file *tempfile.File
	// firsts has the rank at the start of each block.
	firsts      []uint64
	recent      map[xxh3.Uint128]bool
	leastRecent int
	block       [2 * blockHashes * hashBytes]byte
}

// readKeys reads the keys of the snapshot at which a step ends, and refuses one that is repeated or null.
func readKeys(ctx context.Context, source *feed.Feed, options feed.Options, r *stepCodec, dir string) (*keySet, error) {
	version, err := source.Table(ctx)
	if err != nil {
		return nil, err
	}
	options.Key, options.DefaultKey, options.Columns = nil, nil, nil
	options.From, options.To, options.Pending = feed.Current(), feed.AtCursor(r.step.Start), nil
	for _, column := range r.key.Columns {
		if now, found := version.Schema().Column(column.ID); found {
			column = now
		}
		options.Columns = append(options.Columns, column.FullName())
	}
	sorted := newSorter(dir)
	defer sorted.close()
	var text []byte
	add := func(e change.Event) (err error) {
		key := keyed.NewKey(e.Step.Schema, r.key.IDs())
		if key.IsZero() {
			return errNoKey
		}
		for row := 0; row < e.Batch.Len() && err == nil; row++ {
			if text, err = key.AppendText(text[:0], e.Batch.After, row); err == nil {
				err = sorted.add(inTable, text, nil)
			}
		}
		return err
	}
	if r.step.To().Valid {
		err = keyed.Read(ctx, source, options, add)
	}
	if change.IsLost(err) {
		// The next attempt's own reader says what is to become of the step.
		return nil, change.Errorf(change.Unavailable, "reading the table's keys: %w", err)
	} else if err != nil {
		return nil, err
	}
	return newKeySet(ctx, sorted, r.key.String())
}

func newKeySet(ctx context.Context, sorted *sorter, columns string) (*keySet, error) {
	set := &keySet{dir: sorted.dir, recent: map[xxh3.Uint128]bool{}, leastRecent: leastRecent}
	err := set.rewrite(func(put func(xxh3.Uint128)) error {
		return sorted.groups(ctx, func(g *group) error {
			if g.counts[inTable] > 1 {
				return repeatedKey{keyed.Repeated(columns, string(g.key))}
			}
			put(xxh3.Hash128(g.key))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return set, nil
}

// repeatedKey marks the fault that no retry of its step gets past, whatever is done to the table.
type repeatedKey struct{ error }

func (r repeatedKey) Unwrap() error { return r.error }

func (s *keySet) rewrite(source func(put func(xxh3.Uint128)) error) error {
	file, err := tempfile.New(s.dir)
	if err != nil {
		return diskFault(err)
	}
	out, count := bufio.NewWriterSize(file, 64<<10), 0
	var firsts []uint64
	err = source(func(hash xxh3.Uint128) {
		if count++; count%blockHashes == 1 {
			firsts = append(firsts, hash.Hi&^placeMask)
		}
		_, _ = out.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), hash.Hi), hash.Lo))
	})
	if err = cmp.Or(err, diskFault(out.Flush())); err != nil {
		file.Discard()
		return err
	}
	s.close()
	s.file, s.firsts = file, firsts
	clear(s.recent)
	return nil
}

func hashAt(data []byte) xxh3.Uint128 {
	return xxh3.Uint128{Hi: binary.LittleEndian.Uint64(data), Lo: binary.LittleEndian.Uint64(data[8:])}
}

// add reports whether the key is new.
func (s *keySet) add(key []byte) (bool, error) {
	hash := xxh3.Hash128(key)
	had, known := s.recent[hash]
	if !known {
		// Equal ranks may lie on both sides of a block's start.
		at, starts := slices.BinarySearch(s.firsts, hash.Hi&^placeMask)
		blocks := s.block[:len(s.block)/2]
		if starts {
			blocks = s.block[:]
		}
		n, err := s.file.ReadAt(blocks, int64(max(at-1, 0))*blockHashes*hashBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, diskFault(err)
		}
		for i := 0; i < n && !had; i += hashBytes {
			had = hashAt(blocks[i:]) == hash
		}
	}
	return !had, s.note(hash, true)
}

func (s *keySet) remove(key []byte) error { return s.note(xxh3.Hash128(key), false) }

// note lets the changes grow with the file, so that merging costs each of them the same at any size.
func (s *keySet) note(hash xxh3.Uint128, present bool) error {
	if s.recent[hash] = present; len(s.recent) < max(s.leastRecent, len(s.firsts)) {
		return nil
	}
	var added []xxh3.Uint128
	for hash, present := range s.recent {
		if present {
			added = append(added, hash)
		}
	}
	slices.SortFunc(added, func(a, b xxh3.Uint128) int { return cmp.Compare(a.Hi, b.Hi) })
	return s.rewrite(func(put func(xxh3.Uint128)) error {
		in, data := readFromStart(s.file), make([]byte, hashBytes)
		_, err := io.ReadFull(in, data)
		for ; err == nil; _, err = io.ReadFull(in, data) {
			old := hashAt(data)
			for ; len(added) > 0 && added[0].Hi < old.Hi; added = added[1:] {
				put(added[0])
			}
			if _, changed := s.recent[old]; !changed {
				put(old)
			}
		}
		for _, hash := range added {
			put(hash)
		}
		if err == io.EOF {
			return nil
		}
		return diskFault(err)
	})
}

func (s *keySet) close() {
	if s != nil && s.file != nil {
		s.file.Discard()
	}
}
