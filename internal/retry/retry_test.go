package retry

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestWhile(t *testing.T) {
	down := change.Errorf(change.Unavailable, "down")
	for name, c := range map[string]struct {
		policy      Policy
		fault       error
		attempts    int
		least, most time.Duration
	}{
		"a lasting fault":      {Policy{}, errors.New("wrong"), 1, 0, 0},
		"pauses double":        {Policy{Attempts: 4}, down, 4, 5250 * time.Millisecond, 8750 * time.Millisecond},
		"pauses stop growing":  {Policy{Attempts: 11}, down, 11, 26 * time.Second, 44 * time.Second},
		"the server's pause":   {Policy{Attempts: 2}, After(down, time.Minute), 2, time.Minute, time.Minute},
		"a pause that is late": {Policy{Within: time.Second}, After(down, time.Minute), 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.policy.First, c.policy.Longest = time.Second, 4*time.Second
				began, attempts := time.Now(), 0
				require.Equal(t, c.fault, c.policy.While(t.Context(), Unavailable, func() error { attempts++; return c.fault }))
				require.Equal(t, c.attempts, attempts)
				require.WithinRange(t, time.Now(), began.Add(c.least), began.Add(c.most))
			})
		})
	}
}

func TestHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(in time.Duration) string { return time.Now().Add(in).UTC().Format(http.TimeFormat) }
		for text, want := range map[string]time.Duration{
			"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "999999999": time.Hour, date(time.Minute): time.Minute, date(-time.Minute): 0,
		} {
			require.Equal(t, want, Header(http.Header{"Retry-After": {text}}), text)
		}
	})
}
