package bearer

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokensAreReplacedEarlyAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outage error
		fetches := 0
		tokens := NewCache("", func(context.Context, bool) (Token, error) {
			fetches++
			return Token{Value: strconv.Itoa(fetches), Expiry: time.Now().Add(time.Hour)}, outage
		})
		after := func(wait time.Duration) string {
			time.Sleep(wait)
			token, err := tokens.Get(t.Context())
			if err != nil {
				return err.Error()
			}
			return token
		}
		assert.Equal(t, "1", after(0))
		assert.Equal(t, "1", after(54*time.Minute))
		assert.Equal(t, "2", after(2*time.Minute))
		outage = errors.New("down")
		assert.Equal(t, "2", after(56*time.Minute))
		assert.Equal(t, "2", after(time.Second))
		assert.Equal(t, 3, fetches)
		assert.Equal(t, "down", after(4*time.Minute))
	})
}

func TestARefusedTokenIsReplacedAndAFailureIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.False(t, NewCache("fixed", nil).Discard("fixed"))

		wrong, fetches := errors.New("wrong secret"), 0
		tokens := NewCache("given", Source(func(context.Context, bool) (Token, error) { fetches++; return Token{}, wrong }).SharingFailures())
		require.True(t, tokens.Discard("an older one"))
		require.Equal(t, "given", tokens.Held())
		require.True(t, tokens.Discard("given"))
		for range 3 {
			_, err := tokens.Get(t.Context())
			require.ErrorIs(t, err, wrong)
			time.Sleep(time.Second / 2)
		}
		assert.Equal(t, 2, fetches)
	})
}

func TestATimeoutIsSharedAndACallersOwnDeadlineIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		tokens := NewCache("", Source(func(ctx context.Context, _ bool) (Token, error) {
			fetches++
			<-ctx.Done()
			return Token{}, ctx.Err()
		}).SharingFailures())
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, ctx := range []context.Context{short, t.Context(), t.Context(), t.Context()} {
			_, err := tokens.Get(ctx)
			require.Error(t, err)
		}
		assert.Equal(t, 2, fetches)
	})
}
