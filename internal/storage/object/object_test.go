package object

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// trickle is a server that sends its headers, and then a kilobyte at a time, each after a pause.
type trickle struct {
	ctx             context.Context
	headers, pauses time.Duration
}

func (s *trickle) wait(pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

func (s *trickle) RoundTrip(request *http.Request) (*http.Response, error) {
	s.ctx = request.Context()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.LimitReader(s, 1<<20))}, s.wait(s.headers)
}

func (s *trickle) Read(p []byte) (int, error) { return min(len(p), 1<<10), s.wait(s.pauses) }

func TestOnlyAStalledRequestIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		download := func(server *trickle) error {
			request, err := NewRequest(t.Context(), http.MethodGet, "http://127.0.0.1/", nil)
			require.NoError(t, err)
			_, err = Content(Send(&http.Client{Transport: watchdog{server}}, request, nil))
			return err
		}
		require.NoError(t, download(&trickle{headers: 15 * time.Second, pauses: 500 * time.Millisecond}))
		for _, server := range []*trickle{{headers: time.Hour}, {pauses: time.Hour}, {pauses: 5 * time.Second}} {
			start := time.Now()
			failure, ok := errors.AsType[*Error](download(server))
			require.True(t, ok && failure.Transient())
			assert.ErrorContains(t, failure, "stopped answering")
			assert.Equal(t, stallTime, time.Since(start))
		}
	})
}
