package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/sinks/internal/tempfile"
)

// draft is an unfinished file on local disk.
type draft struct {
	file       *tempfile.File
	digest     hash.Hash
	encoder    encoding.Writer
	schema     *change.Schema
	started    time.Time
	size, rows int64
}

func newDraft(dir string, format encoding.Format, schema *change.Schema) (*draft, error) {
	file, err := tempfile.New(dir)
	if err != nil {
		return nil, diskError(err)
	}
	d := &draft{file: file, digest: sha256.New(), schema: schema, started: time.Now()}
	if d.encoder, err = encoding.NewWriter(format, d, encoding.Options{Schema: schema}); err != nil {
		file.Discard()
		return nil, err
	}
	return d, nil
}

func diskError(err error) error {
	return change.Errorf(change.Unavailable, "an unfinished file cannot be kept on local disk (%w): make room there, or lower roll_size", err)
}

// Write takes the encoder's output.
func (d *draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	d.digest.Write(p[:n])
	if d.size += int64(n); err != nil {
		return n, diskError(err)
	}
	return n, nil
}

func (d *draft) finish() (digest string, err error) {
	err = d.encoder.Close()
	return hex.EncodeToString(d.digest.Sum(nil)), err
}

// digestOf reads a finished file back.
func digestOf(ctx context.Context, store storage.Store, path string) (string, error) {
	file, err := store.Open(ctx, path, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	digest, buffer := sha256.New(), make([]byte, min(file.Size(), 4<<20))
	for offset := int64(0); offset < file.Size(); offset += int64(len(buffer)) {
		part := buffer[:min(int64(len(buffer)), file.Size()-offset)]
		if err := file.ReadAt(ctx, part, offset); err != nil {
			return "", err
		}
		digest.Write(part)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
