package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/object"
)

func (r *remote) Create(ctx context.Context, path string, content io.ReadSeeker, exclusive bool) error {
	at, err := parseAddress(path)
	if err != nil {
		return err
	}
	if at.key == "" {
		return change.Errorf(change.InvalidArgument, "cannot write %q: it names a bucket, not a file", path)
	}
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	source := &sharedContent{content: content}
	defer source.close()
	attempts := 0
	err = r.request(ctx, object.Write, at, func(bucket object.Bucket) error {
		attempts++
		return source.explain(path, bucket.Put(ctx, at.key, io.NewSectionReader(source, 0, size), exclusive))
	})
	if attempts > 1 && errors.Is(err, fs.ErrExist) {
		return r.checkOwn(ctx, at, io.NewSectionReader(source, 0, size))
	}
	return err
}

// checkOwn succeeds if the file that is in the way is that of an earlier attempt, whose answer was lost.
func (r *remote) checkOwn(ctx context.Context, at address, content io.Reader) error {
	ours := sha256.New()
	if _, err := io.Copy(ours, content); err != nil {
		return fmt.Errorf("cannot write %q: %w", at.path, err)
	}
	return r.get(ctx, at, object.Part{}, func(body *object.Body) error {
		theirs := sha256.New()
		if _, err := io.Copy(theirs, body); err != nil || bytes.Equal(ours.Sum(nil), theirs.Sum(nil)) {
			return err
		}
		return existsError(at.path)
	})
}

// sharedContent lets parts and attempts read the caller's content side by side. HTTP may
// go on reading a body after its request has failed, so Create closes this before it returns.
type sharedContent struct {
	mu      sync.Mutex
	content io.ReadSeeker
	failure error
}

func (c *sharedContent) ReadAt(p []byte, offset int64) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.content == nil {
		return 0, fs.ErrClosed
	}
	if _, err = c.content.Seek(offset, io.SeekStart); err == nil {
		n, err = io.ReadFull(c.content, p)
	}
	if err != nil {
		c.failure = err
	}
	return n, err
}

// explain replaces the error of an upload that failed because its content could not be read.
func (c *sharedContent) explain(path string, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return fmt.Errorf("cannot read the content for %q: %w", path, c.failure)
	}
	return err
}

func (c *sharedContent) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.content = nil
}
