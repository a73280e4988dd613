package spool

import (
	"errors"
	"hash/crc32"
	"io"
	"path/filepath"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Location is all that a later process needs to find a blob on a durable disk.
type Location struct {
	Size     int64
	Offsets  []int64
	Checksum uint32
}

// OpenDisk returns a durable disk, whose file stays when it is closed, and the blobs of the locations. A blob
// is nil if its location cannot be right. The file is never synced, so call [Blob.Verify] before reading one.
func OpenDisk(path string, limit int64, locations []Location) (*Disk, []*Blob) {
	d := &Disk{dir: filepath.Dir(path), limit: limit, path: path}
	blobs, taken := make([]*Blob, len(locations)), map[int64]bool{}
	var err error
	if d.file, err = d.create(); err != nil {
		return d, blobs // the first write reports it
	}
	for i, location := range locations {
		if !location.fits(limit, taken) {
			continue
		}
		blobs[i] = &Blob{space: Space{Disk: d}, size: location.Size, checksum: location.Checksum}
		for _, offset := range location.Offsets {
			blobs[i].pages = append(blobs[i].pages, page{offset: offset})
			taken[offset], d.pages = true, max(d.pages, offset/pageSize+1)
		}
	}
	for offset := (d.pages - 1) * pageSize; offset >= 0; offset -= pageSize {
		if !taken[offset] {
			d.free = append(d.free, offset)
		}
	}
	_ = d.file.Truncate(d.pages * pageSize) // only to save room
	return d, blobs
}

func (r Location) fits(limit int64, taken map[int64]bool) bool {
	own := map[int64]bool{}
	for _, offset := range r.Offsets {
		if offset < 0 || offset%pageSize != 0 || offset > limit-pageSize || taken[offset] || own[offset] {
			return false
		}
		own[offset] = true
	}
	return r.Size > 0 && int64(len(r.Offsets)) == (r.Size-1)/pageSize+1
}

func (d *Disk) isDurable() bool { return d.path != "" }

// Location describes a sealed blob that is wholly on a durable disk.
func (b *Blob) Location() Location {
	r := Location{Size: b.size, Checksum: b.checksum}
	for _, page := range b.pages {
		r.Offsets = append(r.Offsets, page.offset)
	}
	return r
}

// Verify fails unless a blob from [OpenDisk] still has the bytes that were written.
func (b *Blob) Verify() error {
	hash := crc32.New(castagnoli)
	_, err := io.CopyBuffer(hash, b.Reader(), make([]byte, pageSize))
	if err == nil && hash.Sum32() != b.checksum {
		err = errors.New("the blob fails its checksum")
	}
	return err
}

// Reader reads the blob from its start.
func (b *Blob) Reader() io.Reader { return io.NewSectionReader(readerAt{b}, 0, b.size) }

type readerAt struct{ blob *Blob }

func (r readerAt) ReadAt(into []byte, offset int64) (int, error) {
	if err := r.blob.ReadAt(into, offset); err != nil {
		return 0, err
	}
	return len(into), nil
}
