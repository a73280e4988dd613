package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/storage/s3"
	"github.com/feedd/feedd/internal/text/property"
)

const (
	roundTrip = 30 * time.Millisecond
	somePath  = "s3://lake/t/file"
)

// oneObject is a bucket a round trip away, whose next answers are failures.
type oneObject struct {
	object.Bucket
	mu       sync.Mutex
	content  []byte
	failures []error
}

func (b *oneObject) answer() (err error) {
	time.Sleep(roundTrip)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.failures) > 0 {
		err, b.failures = b.failures[0], b.failures[1:]
	}
	return err
}

func (b *oneObject) Get(_ context.Context, _ string, part object.Part) (*object.Body, error) {
	content := b.content[part.Offset:]
	if part.Length > 0 {
		content = content[:min(part.Length, int64(len(content)))]
	}
	return &object.Body{
		ReadCloser: io.NopCloser(bytes.NewReader(content)), Offset: part.Offset, Length: int64(len(content)), Size: int64(len(b.content)),
	}, b.answer()
}

// Put takes effect even if its answer is lost.
func (b *oneObject) Put(_ context.Context, _ string, content *io.SectionReader, _ bool) (err error) {
	if b.content != nil {
		return &object.Error{Status: http.StatusPreconditionFailed}
	}
	if b.content, err = io.ReadAll(content); err != nil {
		return err
	}
	return b.answer()
}

func (b *oneObject) Permission(object.Action) string { return "a permission" }

// storeOf returns a store of the bucket, and the key that it last connected with.
func storeOf(bucket *oneObject, options Options) (*remote, *string) {
	key := new("")
	return &remote{renewer: newRenewer(options), connect: func(_ context.Context, _ address, properties property.Map, _ s3.Signer) (*client, error) {
		*key = properties["key"]
		return &client{bucket}, nil
	}}, key
}

func readSome(t *testing.T, store Store) error {
	_, err := store.ReadAll(t.Context(), somePath, 100)
	return err
}

func TestScatteredRangesTakeOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := &oneObject{content: make([]byte, 40<<20)}
		random := rand.NewChaCha8([32]byte{})
		_, _ = random.Read(bucket.content)
		store, _ := storeOf(bucket, Options{})
		file, err := store.Open(t.Context(), somePath, 40<<20)
		require.NoError(t, err)
		var ranges []Range
		for _, page := range rand.New(random).Perm(2048)[:1000] {
			ranges = append(ranges, Range{int64(page) * 20 << 10, make([]byte, 20<<10)})
		}
		start := time.Now()
		require.NoError(t, file.ReadRanges(t.Context(), ranges))
		assert.Equal(t, roundTrip, time.Since(start))
		for _, r := range ranges {
			require.True(t, bytes.HasPrefix(bucket.content[r.Offset:], r.Into))
		}

		bucket.content = bucket.content[1:]
		assert.ErrorContains(t, file.ReadAt(t.Context(), make([]byte, 1), 0), "was replaced while it was being read")
	})
}

func TestRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := &object.Error{Status: http.StatusTooManyRequests, RetryAfter: 7 * time.Second}
		bucket := &oneObject{failures: []error{throttled, &object.Error{Status: http.StatusBadGateway}, object.Broken(io.ErrUnexpectedEOF)}}
		store, _ := storeOf(bucket, Options{})
		start := time.Now()
		require.NoError(t, readSome(t, store))
		assert.InDelta(t, 7.72, time.Since(start).Seconds(), 0.16)

		for range 100 {
			bucket.failures = append(bucket.failures, throttled)
		}
		assert.Equal(t, change.Unavailable, change.ReasonOf(readSome(t, store)))
		assert.Len(t, bucket.failures, 94)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := store.ReadAll(ctx, somePath, 100)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		bucket.failures = []error{&object.Error{Status: http.StatusForbidden}}
		assert.ErrorContains(t, readSome(t, store), "the credentials need a permission")
	})
}

func TestAnExclusiveWriteKnowsItsOwnFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, _ := storeOf(&oneObject{failures: []error{object.Broken(io.EOF)}}, Options{})
		require.NoError(t, store.Create(t.Context(), somePath, strings.NewReader("ours"), true))
		assert.ErrorIs(t, store.Create(t.Context(), somePath, strings.NewReader("later"), true), fs.ErrExist)
	})
}

func TestVendedCredentialsAreRenewedBeforeTheyLapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outage error
		issued := 0
		bucket := &oneObject{}
		life := time.Hour
		renew := func(context.Context) (Vended, error) {
			if outage != nil {
				return Vended{}, outage
			}
			issued++
			expiry := strconv.FormatInt(time.Now().Add(life).UnixMilli(), 10)
			return Vended{
				Config:      map[string]string{"key": "too wide", "adls.sas-token-expires-at-ms.host": expiry},
				Credentials: map[string]map[string]string{"s3://lake/t/x/": {"key": "another prefix"}, "s3a://lake/t": {"key": strconv.Itoa(issued)}},
			}, nil
		}
		first, _ := renew(t.Context())
		store, key := storeOf(bucket, Options{Vended: first, Renew: renew})
		after := func(wait time.Duration, want string) {
			t.Helper()
			time.Sleep(wait)
			require.NoError(t, readSome(t, store))
			require.Equal(t, want, *key)
		}
		after(0, "1")
		after(54*time.Minute, "1")
		after(2*time.Minute, "2")

		outage = errors.New("the catalog is down")
		after(58*time.Minute, "2")
		time.Sleep(3 * time.Minute)
		require.ErrorIs(t, readSome(t, store), outage)
		outage = nil
		after(0, "3")

		bucket.failures = []error{&object.Error{Status: http.StatusForbidden}}
		after(time.Minute, "4")

		// By this machine's clock, the catalog's credentials have always lapsed.
		life = -time.Hour
		after(2*time.Hour, "5")
		after(time.Second, "5")
	})
}
