package column

import (
	"github.com/feedd/feedd/differ/internal/spool"
	pool "github.com/feedd/feedd/table/datafile/buffer"
)

// Log keeps batches as they lie in memory, to read them back at the cost of a copy. It is a
// convenience, so it gives up when a write fails or the disk is filled past one in diskShare.
type Log struct {
	// blob is nil once the log has given up.
	blob *spool.Blob
	disk *spool.Disk
	// ends has the end of each batch in the blob.
	ends []int64
}

const diskShare = 16

// header starts a view, and its validity, values, offsets and children follow. A batch is stored as a struct.
type header struct {
	shape                                                      Shape
	float                                                      bool
	width, rows, firstBit, validity, values, offsets, children int
}

// NewLog returns an empty log. The caller or the space's group closes it.
func NewLog(space spool.Space) *Log { return &Log{blob: space.NewBlob(), disk: space.Disk} }

// Add adds a batch that is not empty.
func (l *Log) Add(batch Batch) {
	if l.blob == nil {
		return
	}
	if l.write(&View{Len: batch.Len, Children: batch.Columns}) != nil || l.blob.OnDisk() && l.disk.Used() > l.disk.Limit()/diskShare {
		l.Close()
		return
	}
	l.ends = append(l.ends, l.blob.Size())
}

// Seal ends adding, and reports whether the log has every batch.
func (l *Log) Seal() bool {
	if l.blob != nil && l.blob.Seal() != nil {
		l.Close()
	}
	return l.blob != nil
}

// Close frees the batches. It may be called again.
func (l *Log) Close() {
	if l.blob != nil {
		l.blob.Close()
	}
	l.blob = nil
}

func (l *Log) write(v *View) (err error) {
	var zeros [8]byte
	h := header{v.Shape, v.Float, v.Width, v.Len, v.firstBit, len(v.validity), len(v.Values), len(v.Offsets), len(v.Children)}
	for _, data := range [...][]byte{spool.Bytes([]header{h}), v.validity, v.Values, spool.Bytes(v.Offsets)} {
		if err = l.blob.Append(data); err == nil {
			err = l.blob.Append(zeros[:padding(len(data))])
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(v.Children) && err == nil; i++ {
		err = l.write(&v.Children[i])
	}
	return err
}

// padding aligns what follows so many bytes.
func padding(size int) int { return -size & 7 }

// Scan is the [Scan] of a sealed log.
func (l *Log) Scan(yield func(Batch, error) bool) {
	var data []byte
	defer func() { pool.Put(data) }()
	start := int64(0)
	for _, end := range l.ends {
		data = pool.Resize(data, int(end-start))
		if err := l.blob.ReadAt(data, start); err != nil {
			yield(Batch{}, err)
			return
		}
		rest := data
		if v := parse(&rest); !yield(Batch{v.Len, v.Children}, nil) {
			return
		}
		start = end
	}
}

func parse(data *[]byte) View {
	next := func(size int) []byte {
		taken := (*data)[:size:size]
		*data = (*data)[size+padding(size):]
		return taken
	}
	var headers [1]header
	raw := spool.Bytes(headers[:])
	copy(raw, next(len(raw)))
	h := headers[0]
	v := View{Shape: h.shape, Float: h.float, Width: h.width, Len: h.rows, firstBit: h.firstBit, Children: make([]View, h.children)}
	v.validity, v.Values, v.Offsets = next(h.validity), next(h.values), pool.As[int32](next(4*h.offsets))
	for i := range v.Children {
		v.Children[i] = parse(data)
	}
	return v
}
